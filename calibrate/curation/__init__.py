"""Care of a dataset: what is wrong with it, what changed in it, and what may enter it."""

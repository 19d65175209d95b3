"""Records what an application did as a tree of spans. It scores none of them."""

"""Keeping a dataset healthy: adding, drafting, comparing and linting its cases."""

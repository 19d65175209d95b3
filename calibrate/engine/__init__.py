"""Runs metrics over cases. It alone does the storing, retrying and counting."""

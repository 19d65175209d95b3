"""Reads files, frames and lists as cases and ratings, and writes cases."""

"""Files, frames and lists, turned into cases and ratings."""

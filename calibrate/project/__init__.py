"""A project's files: calibrate.toml, and what identifies each judge in it."""

"""The SQLite file in which replies are kept."""

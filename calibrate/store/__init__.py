"""The SQLite file in which replies and runs are kept. All SQL is here."""

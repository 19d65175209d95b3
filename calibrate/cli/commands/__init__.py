"""A module for each command. It holds a function or a `Typer` of the same name."""

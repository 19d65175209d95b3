"""The commands. Each is a function or a `Typer` of its own name, in the module `MODULES` gives."""

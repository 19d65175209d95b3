"""The command line: parse arguments, call down, show the result.

Commands import what they need when they run, so that `--help` stays quick.
"""

import gc
import sys
from importlib import import_module
from pkgutil import iter_modules
from typing import Annotated

import typer

import calibrate
from calibrate.cli import commands
from calibrate.cli.groups import flattened
from calibrate.cli.output import fail
from calibrate.core.errors import CalibrateError

app = typer.Typer(
    help="Find out whether an LLM judge can be trusted.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # they would print local variables, keys among them
    rich_markup_mode=None,
)
for name in (module.name for module in iter_modules(commands.__path__)):
    command = getattr(import_module(f"{commands.__name__}.{name}"), name)
    if isinstance(command, typer.Typer):
        app.add_typer(command, name=name)
    else:
        settings = getattr(command, "context_settings", None)
        app.command(name, context_settings=settings)(flattened(command))


def _version(asked: bool) -> None:
    if asked:
        print(f"calibrate {calibrate.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    """Run the command line, and exit with its code."""
    if arguments is None:
        # We own this process. Collecting after every 700 objects costs a fifth of a large run.
        gc.set_threshold(200_000, 20, 50)
        for stream in (sys.stdout, sys.stderr):
            stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app(arguments, prog_name="calibrate")
    except CalibrateError as error:
        fail(error)
    finally:
        if arguments is None:
            gc.freeze()  # spares a last collection on the way out

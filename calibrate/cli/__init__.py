"""The command line: parse arguments, call down, show the result.

Commands import what they need when they run, so that `--help` stays quick.
"""

import gc
import inspect
import sys
from collections.abc import Callable, Iterable
from dataclasses import is_dataclass
from functools import wraps
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

import calibrate
from calibrate.cli.output import fail
from calibrate.core.choices import ColumnError
from calibrate.core.errors import CalibrateError

SECTIONS = {
    "Main commands": ("run", "agree", "gate"),
    "Set up and look": ("init", "accept", "compare", "report"),
    "Improve a judge": ("probe", "tune", "align"),
    "Labels and cases": ("label", "sample", "estimate", "dataset"),
    "Evaluate an application": ("eval", "test", "history"),
}
MODULES = {
    "judges": ("init", "run", "agree", "compare", "report"),
    "gates": ("gate", "accept"),
    "improving": ("probe", "tune", "align"),
    "labels": ("label", "sample"),
    "rates": ("estimate",),
    "dataset": ("dataset",),
    "evaluations": ("eval", "test", "history"),
}
COMMANDS = {name: module for module, names in MODULES.items() for name in names}


class _Sections(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, names in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(name.ljust(9), self.commands[name].get_short_help_str(200)) for name in names]
                )


def _version(asked: bool) -> None:
    if asked:
        print(f"calibrate {calibrate.__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Find out whether an LLM judge can be trusted."""


def _flattened(command: Callable[..., None]) -> Callable[..., None]:
    """`command`, with each parameter that is a dataclass spread into an option for each field."""
    spread: list[inspect.Parameter] = []
    groups = {}
    for parameter in inspect.signature(command).parameters.values():
        if isinstance(parameter.annotation, type) and is_dataclass(parameter.annotation):
            own = inspect.signature(parameter.annotation).parameters
            groups[parameter.name] = parameter.annotation, list(own)
            spread += own.values()
        else:
            spread.append(parameter)

    @wraps(command)
    def call(**given: Any) -> None:
        built = {
            name: group(**{field: given.pop(field) for field in own})
            for name, (group, own) in groups.items()
        }
        command(**given, **built)

    named = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in spread]
    call.__signature__ = inspect.Signature(named)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in named}
    return call


def _app(names: Iterable[str]) -> typer.Typer:
    app = typer.Typer(
        cls=_Sections,
        callback=_options,
        add_completion=False,
        no_args_is_help=True,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
        pretty_exceptions_enable=False,  # they would print local variables, keys among them
        rich_markup_mode=None,
    )
    for name in names:
        command = getattr(import_module(f"calibrate.cli.commands.{COMMANDS[name]}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            settings = getattr(command, "context_settings", None)
            app.command(name, context_settings=settings)(_flattened(command))
    return app


def _run(arguments: list[str]) -> None:
    try:
        known = arguments and arguments[0] in COMMANDS
        _app(arguments[:1] if known else COMMANDS)(arguments, prog_name="calibrate")
    except ColumnError as error:
        from calibrate.cli.asking import answered

        _run(answered(error, arguments))


def main(arguments: list[str] | None = None) -> None:
    """Run the command line, and exit with its code."""
    if arguments is None:
        # We own this process. Collecting after every 700 objects costs a fifth of a large run.
        gc.set_threshold(200_000, 20, 50)
        for stream in (sys.stdout, sys.stderr):
            stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        _run(sys.argv[1:] if arguments is None else arguments)
    except CalibrateError as error:
        fail(error)
    finally:
        if arguments is None:
            gc.freeze()  # spares a last collection on the way out

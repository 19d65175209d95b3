"""When columns are ambiguous: the command to run for each reading, or in a terminal a choice."""

import shlex
import sys
from collections.abc import Sequence

import typer
from tomlkit import inline_table

from calibrate.cli.output import fail, note
from calibrate.core.choices import Choice, ColumnError
from calibrate.core.errors import InputError

_FILE_OPTIONS = ("--labels", "--verdicts", "--traffic")


def answered(error: ColumnError, arguments: Sequence[str]) -> list[str]:
    """The arguments with the columns that the user picks. With nobody to ask, it exits."""
    options = {argument.partition("=")[0] for argument in arguments}
    if arguments[0] not in ("agree", "label") and options.isdisjoint(_FILE_OPTIONS):
        fail(InputError(error.text(_setting)))
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        fail(InputError(error.text(lambda choice: _command(_with(choice, arguments)))))
    choices = [choice for choice in error.choices if choice.complete]
    choices += [
        Choice(f"the {error.part} is {name!r}", ((error.part, name),)) for name in error.candidates
    ]
    note(error.heading)
    for at, choice in enumerate(choices, 1):
        note(f"{at:3}. {choice.condition}")
    try:
        picked = typer.prompt("Choose a number, or 0 to stop", 0, type=int, err=True)
    except typer.Abort:
        picked = 0
    if not 0 < picked <= len(choices):
        fail(InputError("nothing was chosen."))
    arguments = _with(choices[picked - 1], arguments)
    note(f"Running: {_command(arguments)}")
    return arguments


def _with(choice: Choice, arguments: Sequence[str]) -> list[str]:
    added = (word for part, name in choice.columns for word in ("--column", f"{part}={name}"))
    return [*arguments, *added]


def _command(arguments: Sequence[str]) -> str:
    return shlex.join(["calibrate", *arguments])


def _setting(choice: Choice) -> str:
    table = inline_table()
    table.update(choice.added_to({}))
    return f"columns = {table.as_string()}    # in the judge's table of calibrate.toml"

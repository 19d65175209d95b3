"""`calibrate history`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option, Typer

from calibrate.cli import options, output
from calibrate.cli.commands.eval import Out

if TYPE_CHECKING:
    from calibrate.evaluation.history import History

history = Typer(rich_markup_mode=None)

RunName = Annotated[str | None, Argument(help="A run's number, identifier or commit.")]


@history.callback(invoke_without_command=True)
def runs(
    context: Context,
    kind: Annotated[
        str | None, Option(metavar="evaluate|pytest|calibration|gate", help="Only these runs.")
    ] = None,
    limit: Annotated[int, Option(min=1, metavar="N", help="How many to list.")] = 20,
    as_json: options.Json = False,
    config: options.Config = None,
) -> None:
    """List stored runs, newest first; or show, compare or prune them."""
    if context.invoked_subcommand is not None:
        context.obj = config
        return
    from calibrate.evaluation.history_view import runs_view

    output.emit(runs_view(_history(context, config).runs(kind, limit)), as_json)


history.command("list", help="List stored runs, newest first.")(runs)


@history.command()
def show(
    context: Context,
    run: RunName = None,
    case: Annotated[
        str | None, Option(metavar="TEXT", help="Only the cases or tests whose name holds this.")
    ] = None,
    most: Annotated[int, Option("--show", min=0, metavar="N", help="How many to print.")] = 10,
    out: Out = None,
    as_json: options.Json = False,
    config: options.Config = None,
) -> None:
    """Show a run, by default the newest, with its cases and their spans. Failures come first."""
    from calibrate.evaluation.exports import json_lines
    from calibrate.evaluation.history_view import header_view, stored_run_view

    stored = _history(context, config)
    found = stored.find(run)
    if not (found.is_evaluation or out):
        output.emit(header_view(found), as_json)
        return
    result = stored.load(found.id)
    for file in out or ():
        result.save(file)
    if as_json:
        sys.stdout.writelines(json_lines(result.figures(), result.cases))
    else:
        output.emit(stored_run_view(result, case), most=most)


@history.command()
def diff(
    context: Context,
    before: RunName = None,
    after: RunName = None,
    as_json: options.Json = False,
    config: options.Config = None,
) -> None:
    """Compare two runs: by default the newest, and the last one like it."""
    output.emit(_history(context, config).diff(before, after), as_json)


@history.command()
def kappa(
    context: Context,
    judge: Annotated[str | None, Argument(help="Only this judge.")] = None,
    as_json: options.Json = False,
    config: options.Config = None,
) -> None:
    """Show each judge's kappa over time, from its calibrations and gates."""
    from calibrate.calibration.history import kappa_history
    from calibrate.evaluation.history_view import kappas_view

    output.emit(kappas_view(kappa_history(_history(context, config).root, judge)), as_json)


@history.command()
def prune(
    context: Context,
    keep: Annotated[
        int | None, Option(min=0, metavar="N", help="Keep the newest N runs of each kind.")
    ] = None,
    days: Annotated[
        float | None, Option(min=0, metavar="N", help="Keep the runs of the last N days.")
    ] = None,
    config: options.Config = None,
) -> None:
    """Remove old runs. Stored replies stay."""
    from calibrate.render.text import count

    output.show(f"Removed {count(len(_history(context, config).prune(keep, days)), 'run')}.")


def _history(context: Context, config: Path | None) -> "History":
    from calibrate.evaluation.history import History
    from calibrate.project.config import Project

    config = config or context.obj
    return History(config and Project.load(config).root)

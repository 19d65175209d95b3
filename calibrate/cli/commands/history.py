"""`calibrate history`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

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
    from calibrate.evaluation.exports import header_entry
    from calibrate.evaluation.history_view import describe_runs

    found = _history(context, config).runs(kind, limit)
    if as_json:
        _show_json(runs=[{**header_entry(run), "summary": run.summary} for run in found])
    else:
        output.show(describe_runs(found))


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
    from calibrate.evaluation.exports import header_entry, json_lines
    from calibrate.evaluation.history_view import describe_header, describe_run

    stored = _history(context, config)
    found = stored.find(run)
    if "kappa" in found.summary and not out:
        if as_json:
            _show_json(run=header_entry(found), **found.summary)
        else:
            output.show(describe_header(found))
        return
    result = stored.load(found.id)
    for file in out or ():
        result.save(file)
    if as_json:
        sys.stdout.writelines(json_lines(result))
    else:
        output.show(describe_run(result, case, most))


@history.command()
def diff(
    context: Context,
    before: RunName = None,
    after: RunName = None,
    as_json: options.Json = False,
    config: options.Config = None,
) -> None:
    """Compare two runs: by default the newest, and the last one like it."""
    change = _history(context, config).diff(before, after)
    if as_json:
        _show_json(**change.to_dict())
    else:
        output.show(repr(change))


@history.command()
def kappa(
    context: Context,
    judge: Annotated[str | None, Argument(help="Only this judge.")] = None,
    as_json: options.Json = False,
    config: options.Config = None,
) -> None:
    """Show each judge's kappa over time, from its calibrations and gates."""
    from calibrate.calibration.history import kappa_history
    from calibrate.evaluation.history_view import describe_kappas

    points = kappa_history(_history(context, config).root, judge)
    if as_json:
        _show_json(points=[point._asdict() for point in points])
    else:
        output.show(describe_kappas(points))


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


def _show_json(**fields: Any) -> None:
    from calibrate.render.document import SCHEMA_VERSION

    output.show(json.dumps({"schema_version": SCHEMA_VERSION, **fields}, indent=2, allow_nan=False))

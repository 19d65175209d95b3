"""The commands that evaluate an application: `eval`, `test` and `history`."""

# ruff: noqa: PT028

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Exit, Option, Typer

import calibrate
from calibrate.cli import options, output
from calibrate.cli.env_file import read_env_file
from calibrate.core.errors import InputError
from calibrate.render.target import checked_target
from calibrate.render.text import count

Reuse = Annotated[bool, Option("--cache", "-c", help="Reuse judges' stored replies.")]
Identifier = Annotated[
    str | None, Option(metavar="NAME", help="A name for this run in the history.")
]
RequireCalibrated = Annotated[
    bool, Option("--require-calibrated", help="Refuse a judge that is not in calibrate.lock.")
]
Out = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="Save the results as .md, .json, .csv or JUnit .xml. Repeatable."),
]

history = Typer(rich_markup_mode=None)

RunName = Annotated[str | None, Argument(help="A run's number, identifier or commit.")]


def eval(
    cases: Annotated[
        Path | None, Option(metavar="PATH", help="A file of cases, or a dataset's folder (evals).")
    ] = None,
    metrics: Annotated[
        list[str] | None,
        Option(
            "--metric",
            metavar="NAME",
            help="A judge from calibrate.toml, a built-in metric, or module:object. Repeatable.",
        ),
    ] = None,
    more: Annotated[list[str] | None, Argument(metavar="NAME", help="More metrics.")] = None,
    app: Annotated[
        str | None, Option(metavar="MODULE:FUNCTION", help="Call this to get each case's answer.")
    ] = None,
    layers: Annotated[
        list[str] | None, Option("--layer", metavar="LAYER", help="Only this layer. Repeatable.")
    ] = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    repeats: Annotated[
        int, Option("--repeats", "-r", min=1, metavar="N", help="Run each case N times.")
    ] = 1,
    concurrency: options.Concurrency = None,
    throttle: Annotated[
        float, Option(min=0, metavar="SECONDS", help="The least time between a judge's requests.")
    ] = 0.0,
    cache: Reuse = False,
    identifier: Identifier = None,
    require_calibrated: RequireCalibrated = False,
    min_pass_rate: Annotated[
        float | None, Option(min=0, max=1, metavar="X", help="Pass if this share of cases does.")
    ] = None,
    skip_missing: Annotated[
        bool, Option("--skip-missing", help="Leave a case out of a metric whose field it lacks.")
    ] = False,
    skip_not_applicable: Annotated[
        bool, Option("--skip-not-applicable", help="Leave out a metric that does not apply.")
    ] = False,
    columns: options.Columns = None,
    encoding: options.Encoding = None,
    out: Out = None,
    html: options.Html = None,
    show: options.Show = 5,
    as_json: options.Json = False,
    config: options.Config = None,
    *,
    flags: options.RunFlags,
) -> None:
    """Score an application's answers. Exits 1 if a case fails, and 3 if too many calls do."""
    from calibrate.evaluation.case_result import SUFFIXES, json_lines
    from calibrate.evaluation.configs import evaluation_inputs

    names = [*(metrics or ()), *(more or ())]
    reading: dict[str, Any] = {"columns": options.column_names(columns), "encoding": encoding}
    with output.only_results():
        given = evaluation_inputs(config, cases, names, app, model, base_url)
        for file in out or ():
            checked_target(file, SUFFIXES, [given.cases])
        source: Any = given.cases
        if layers:
            source = calibrate.Dataset.load(given.cases, layers, **reading)
        result = calibrate.evaluate(
            source,
            given.metrics,
            app=given.app,
            repeats=repeats,
            identifier=identifier,
            require_calibrated=require_calibrated,
            min_pass_rate=min_pass_rate,
            async_config=calibrate.AsyncConfig(concurrency=concurrency, throttle=throttle),
            display_config=calibrate.DisplayConfig(print_results=False),
            cache_config=calibrate.CacheConfig(reuse=cache),
            error_config=calibrate.ErrorConfig(
                missing="skip" if skip_missing else "fail",
                not_applicable="skip" if skip_not_applicable else "fail",
            ),
            root=given.root,
            **reading,
            **vars(flags),
        )
    if as_json:
        sys.stdout.writelines(json_lines(result.figures(), result.cases))
    else:
        output.emit(result, most=show)
    for file in out or ():
        result.save(file)
    output.save_page(result, html)
    raise Exit(output.EXIT_CODES[result.verdict])


def test(
    context: Context,
    repeats: Annotated[
        int,
        Option("--repeats", "--repeat", "-r", min=1, metavar="N", help="Run each test N times."),
    ] = 1,
    cache: Reuse = False,
    workers: Annotated[
        str | None, Option("-n", metavar="N", help="Run in N processes, or `auto` (pytest-xdist).")
    ] = None,
    identifier: Identifier = None,
    no_judges: Annotated[
        bool, Option("--no-judges", help="Skip whatever would ask a model, and run the rest.")
    ] = False,
    require_calibrated: RequireCalibrated = False,
) -> None:
    """Run pytest and keep the results. It takes pytest's arguments too, and exits as it does."""
    import subprocess
    from importlib.util import find_spec

    read_env_file()
    needed = {"pytest": "pytest", "xdist": "pytest-xdist"} if workers else {"pytest": "pytest"}
    for module, package in needed.items():
        if find_spec(module) is None:
            raise InputError(f"this needs {package}. Install it with: pip install {package}")
    command = [sys.executable, "-m", "pytest", "-p", "calibrate.pytest_plugin"]
    wanted = {
        f"--calibrate-repeat={repeats}": True,
        "--calibrate-cache": cache,
        f"--calibrate-identifier={identifier}": identifier is not None,
        "--calibrate-no-judges": no_judges,
        "--calibrate-require-calibrated": require_calibrated,
        f"--numprocesses={workers}": workers is not None,
    }
    command += filter(wanted.get, wanted)
    with subprocess.Popen([*command, *context.args]) as pytest:
        while pytest.poll() is None:
            with suppress(KeyboardInterrupt):  # pytest gets it too, and has a summary to print
                pytest.wait()
    raise Exit(pytest.returncode)


test.context_settings = {"allow_extra_args": True, "ignore_unknown_options": True}  # type: ignore[attr-defined]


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
    from calibrate.evaluation.case_result import json_lines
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
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="The labelled queue, if it has been moved.")
    ] = None,
    as_json: options.Json = False,
    config: options.Config = None,
) -> None:
    """Compare two runs: by default the newest, and the last one like it."""
    output.emit(_history(context, config).diff(before, after, labels), as_json)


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
def rates(
    context: Context,
    judge: Annotated[str | None, Argument(help="Only this judge.")] = None,
    html: options.Html = None,
    as_json: options.Json = False,
    config: options.Config = None,
) -> None:
    """Show the stored estimates of pass rates over time, and flag what has changed."""
    found = _history(context, config).rates(judge)
    output.emit(found, as_json)
    output.save_page(found, html)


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
    output.show(f"Removed {count(len(_history(context, config).prune(keep, days)), 'run')}.")


def _history(context: Context, config: Path | None) -> "calibrate.History":
    from calibrate.project.config import Project

    config = config or context.obj
    return calibrate.History(config and Project.load(config).root)

"""`calibrate eval`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from calibrate.cli import options, output
from calibrate.cli.run_flags import RunFlags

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
    flags: RunFlags,
) -> None:
    """Score an application's answers. Exits 1 if a case fails, and 3 if too many calls do."""
    from calibrate.evaluation.configs import AsyncConfig, CacheConfig, DisplayConfig, ErrorConfig
    from calibrate.evaluation.configured import evaluation_inputs
    from calibrate.evaluation.evaluate import evaluate
    from calibrate.evaluation.exports import SUFFIXES, json_lines
    from calibrate.render.target import checked_target

    names = [*(metrics or ()), *(more or ())]
    reading: dict[str, Any] = {"columns": options.column_names(columns), "encoding": encoding}
    with output.only_results():
        given = evaluation_inputs(config, cases, names, app, model, base_url)
        for file in out or ():
            checked_target(file, SUFFIXES, [given.cases])
        source: Any = given.cases
        if layers:
            from calibrate.data.dataset import Dataset

            source = Dataset.load(given.cases, layers, **reading)
        result = evaluate(
            source,
            given.metrics,
            app=given.app,
            repeats=repeats,
            identifier=identifier,
            require_calibrated=require_calibrated,
            min_pass_rate=min_pass_rate,
            async_config=AsyncConfig(concurrency=concurrency, throttle=throttle),
            display_config=DisplayConfig(print_results=False),
            cache_config=CacheConfig(reuse=cache),
            error_config=ErrorConfig(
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

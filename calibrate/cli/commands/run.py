"""`calibrate run`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from calibrate.cli import options, output
from calibrate.cli.html import Html, save_html
from calibrate.cli.run_flags import RunFlags
from calibrate.cli.source import VerdictSource
from calibrate.render.target import checked_target


def run(
    names: options.Judges = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    repeats: options.Repeats = None,
    concurrency: options.Concurrency = None,
    fresh: options.Fresh = False,
    limit: Annotated[
        int | None, Option(min=1, metavar="N", help="Judge a fixed random sample of the cases.")
    ] = None,
    unlabelled: Annotated[
        bool, Option("--unlabelled", help="Also judge the cases that have no label.")
    ] = False,
    show_prompt: Annotated[
        bool, Option("--show-prompt", help="Print the first case's prompt, and call nothing.")
    ] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Estimate calls, tokens and cost, and call nothing.")
    ] = False,
    out: Annotated[Path | None, Option(metavar="FILE", help="Save every verdict as CSV.")] = None,
    html: Html = None,
    show: options.Show = 3,
    as_json: options.Json = False,
    config: options.Config = None,
    *,
    flags: RunFlags,
) -> None:
    """Run each judge several times on your labelled cases: kappa, jitter and what it gets wrong."""
    from calibrate.calibration.run import forecast_judges, run_judges
    from calibrate.calibration.view import describe
    from calibrate.data.verdicts import write_verdicts
    from calibrate.engine.sync import run_sync
    from calibrate.judging.forecast import describe_forecasts
    from calibrate.judging.preview import first_prompt
    from calibrate.render.document import document, judge_entry

    judges = VerdictSource(config=config).judges(names, model, base_url)
    if show_prompt:
        for judge in judges:
            case = judge.gold(unlabelled=unlabelled, limit=limit).cases[0]
            output.show(run_sync(first_prompt(judge.metric, case)))
        return
    out = out and checked_target(out, (".csv",), judges[0].project.inputs())
    asked: dict[str, Any] = {"repeats": repeats, "fresh": fresh, "options": flags.options()}
    asked |= {"unlabelled": unlabelled, "limit": limit}
    if dry_run:
        with output.only_results():
            found = run_sync(forecast_judges(judges, **asked))
        output.show(document(map(vars, found)) if as_json else describe_forecasts(found))
        return
    with output.only_results():
        results = run_sync(run_judges(judges, concurrency=concurrency, **asked))
    if as_json:
        output.show(document(map(judge_entry, results)))
    else:
        floors = (judge.config.min_kappa for judge in judges)
        output.show("\n\n".join(describe(r, f, show) for r, f in zip(results, floors, strict=True)))
    if out is not None:
        write_verdicts(out, [(result.criterion or "", result.verdicts) for result in results])
    save_html(html, results, judges)
    if any(result.doubts for result in results):
        raise Exit(output.INCONCLUSIVE)

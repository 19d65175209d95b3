"""`calibrate run`."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from calibrate.cli import options, output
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
    html: options.Html = None,
    show: options.Show = 3,
    as_json: options.Json = False,
    config: options.Config = None,
    *,
    flags: RunFlags,
) -> None:
    """Run each judge several times on your labelled cases: kappa, jitter and what it gets wrong."""
    from calibrate.calibration.gold import gold_of
    from calibrate.calibration.ranking_view import calibrations_view
    from calibrate.calibration.result import Calibrations
    from calibrate.calibration.run import forecast_judges, run_judges
    from calibrate.data.verdicts import write_verdicts
    from calibrate.judging.forecast import forecast_view
    from calibrate.judging.preview import first_prompt

    judges = [
        judge.with_settings(repeats=repeats, concurrency=concurrency)
        for judge in VerdictSource(config=config).judges(names, model, base_url)
    ]
    out = out and checked_target(out, (".csv",), judges[0].project.inputs())
    golds = [gold_of(judge, unlabelled=unlabelled, limit=limit) for judge in judges]
    if show_prompt:
        for judge, gold in zip(judges, golds, strict=True):
            output.show(output.run(first_prompt(judge, gold.cases[0])))
        return
    if dry_run:
        found = output.run(forecast_judges(judges, golds, flags.options(), fresh=fresh))
        output.emit(forecast_view(found), as_json)
        return
    results = Calibrations(output.run(run_judges(judges, golds, flags.options(), fresh=fresh)))
    output.emit(calibrations_view(results, ranked=False), as_json, most=show)
    if out is not None:
        write_verdicts(out, [(result.criterion or "", result.verdicts) for result in results])
    if html is not None:
        from calibrate.gating.report import project_contexts

        output.save_page(calibrations_view(results, project_contexts(judges)), html)
    if any(result.doubts for result in results):
        raise Exit(output.INCONCLUSIVE)

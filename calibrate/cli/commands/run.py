"""`calibrate run`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from calibrate.cli import options, output
from calibrate.cli.html import Html, save_html
from calibrate.cli.spending import Spending
from calibrate.core.errors import InputError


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
    spending: Spending,
) -> None:
    """Run each judge several times on your labelled cases: kappa, jitter and what it gets wrong."""
    from calibrate.api.judges import load_judges
    from calibrate.api.preview import first_prompt
    from calibrate.api.run import forecast_judges, run_judges
    from calibrate.data.verdicts import write_verdicts
    from calibrate.engine.sync import run_sync
    from calibrate.project.config import Project
    from calibrate.report.document import document, judge_entry
    from calibrate.report.forecast import describe_forecasts
    from calibrate.report.terminal import describe

    project = Project.load(config)
    judges, skipped = load_judges(project, names or (), model, base_url)
    for reason in skipped:
        output.note(f"Skipped: {reason}")
    if show_prompt:
        for judge in judges:
            case = judge.gold(unlabelled=unlabelled, limit=limit).cases[0]
            output.show(run_sync(first_prompt(judge.metric, case)))
        return
    if out is not None:
        _check_writable(out, project.inputs())
    asked: dict[str, Any] = {"repeats": repeats, "fresh": fresh, "options": spending.options()}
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


def _check_writable(out: Path, inputs: set[Path]) -> None:
    if out.resolve() in inputs:
        raise InputError(f"--out {out} would overwrite one of the project's own files.")
    if out.suffix.lower() != ".csv" or not out.parent.is_dir():
        raise InputError(f"--out {out}: name a .csv file in a folder that exists.")

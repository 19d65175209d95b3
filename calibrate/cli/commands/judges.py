"""The commands that measure judges: `init`, `run`, `agree`, `compare` and `report`."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Exit, Option

import calibrate
from calibrate.cli import options, output
from calibrate.core.verdict import MAX_DROP
from calibrate.render.target import checked_target

DEFAULT = Path("calibrate-report.html")


def init(
    folder: Annotated[Path, Argument(help="Where the project goes.")] = Path(),
    prompt: Annotated[
        Path | None, Option(metavar="FILE", help="Your judge's messages: JSON, YAML or plain text.")
    ] = None,
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="With --prompt: your sheet of people's labels.")
    ] = None,
    cases: Annotated[
        Path | None, Option(metavar="FILE", help="With --prompt: the cases, if kept apart.")
    ] = None,
    model: Annotated[
        str | None, Option("--model", metavar="MODEL", help="With --prompt: your judge's model.")
    ] = None,
) -> None:
    """Start a project, from examples or from your own prompt and labels. Nothing is overwritten."""
    from calibrate.project.adopting import judge_table
    from calibrate.project.init import init

    table, steps = None, ["choose a model, and name your own cases and labels"]
    if prompt and labels:
        table, steps = judge_table(folder, prompt, labels, cases, model or "openai:gpt-6-luna")
        steps += [] if model else ["set `model` to the one that your judge uses"]
    elif prompt or labels or cases or model:
        raise calibrate.InputError("to start from your own judge, give both --prompt and --labels.")
    files = init(folder, table)
    for path, made in files.items():
        output.show(f"{'Made' if made else 'Kept'} {path}")
    if table is not None:
        output.show(f"\n{table.rstrip()}")
        steps = steps if files[folder / "calibrate.toml"] else ["add that table", *steps]
    if steps:
        output.show(f"\nIn calibrate.toml, {'; '.join(steps)}.")
    look = "calibrate run --show-prompt, then " if table else ""
    output.show(f"\nNext: {look}calibrate run")


def run(
    names: options.Judges = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    repeats: options.Repeats = None,
    concurrency: options.Concurrency = None,
    fresh: options.Fresh = False,
    split: options.Split = None,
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
    flags: options.RunFlags,
) -> None:
    """Run each judge several times on your labelled cases: kappa, jitter and what it gets wrong."""
    from calibrate.calibration.gold import gold_of
    from calibrate.calibration.holdout import Side
    from calibrate.calibration.ranking_view import calibrations_view
    from calibrate.calibration.run import forecast_judges, run_judges
    from calibrate.data.verdicts import write_verdicts
    from calibrate.judging.dry_run import first_prompt, forecast_view
    from calibrate.judging.runner import sharing_calls

    judges = [
        judge.with_settings(repeats=repeats, concurrency=concurrency)
        for judge in options.VerdictSource(config=config).judges(names, model, base_url)
    ]
    out = out and checked_target(out, (".csv",), judges[0].project.inputs())
    side = Side.parse(split or "dev")
    golds = [gold_of(judge, side=side, unlabelled=unlabelled, limit=limit) for judge in judges]
    if show_prompt:
        for at, *_ in sharing_calls(judges):
            output.show(output.run(first_prompt(judges[at], golds[at].cases[0])))
        return
    if dry_run:
        found = output.run(forecast_judges(judges, golds, flags.options(), fresh=fresh))
        output.emit(forecast_view(found), as_json)
        return
    ran = output.run(run_judges(judges, golds, flags.options(), fresh=fresh))
    results = calibrate.Calibrations(ran)
    output.emit(calibrations_view(results, ranked=False), as_json, most=show)
    if out is not None:
        write_verdicts(out, [(result.criterion or "", result.verdicts) for result in results])
    if html is not None:
        from calibrate.gating.report import project_contexts

        output.save_page(calibrations_view(results, project_contexts(judges)), html)
    if any(result.doubts for result in results):
        raise Exit(output.INCONCLUSIVE)


def agree(
    labels: Annotated[Path, Argument(help="People's labels: CSV, TSV, JSON, JSONL or xlsx.")],
    verdicts: Annotated[
        Path | None, Argument(help="The judge's verdicts, unless LABELS holds both.")
    ] = None,
    *,
    reading: options.Reading,
    where: options.Where = None,
    alt_test: Annotated[
        float | None,
        Option(metavar="EPSILON", help="Test whether the judge can stand in for an annotator."),
    ] = None,
    show: options.Show = 3,
    as_json: options.Json = False,
    html: options.Html = None,
) -> None:
    """Compare recorded verdicts with people's labels. No model is called."""
    from calibrate.render.view import view_of

    results = calibrate.agree(labels, verdicts, **reading.keywords()).where(**options.where(where))
    view = view_of(results)
    if alt_test is None:
        view = replace(view, data=lambda: {"judges": _entries(results, [None] * len(results))})
    else:
        from calibrate.diagnostics.alt_test import alt_tests
        from calibrate.diagnostics.view import alt_test_views

        tests = alt_tests(results.judges, alt_test)
        parts = [*view.parts, *alt_test_views(dict(zip(results, tests, strict=True)))]
        view = replace(view, parts=parts, data=lambda: {"judges": _entries(results, tests)})
    output.emit(view, as_json, html, show)


def _entries(results: Iterable[Any], tests: Iterable[Any]) -> list[dict[str, Any]]:
    pairs = zip(results, tests, strict=True)
    return [result.to_dict() | {"alt_test": test and test.to_dict()} for result, test in pairs]


def compare(
    names: options.Judges = None,
    *,
    model: Annotated[
        list[str] | None,
        Option("--model", metavar="MODEL", help="Also try each judge on this model. Repeatable."),
    ] = None,
    base_url: options.BaseUrl = None,
    baseline: Annotated[
        str | None, Option(metavar="NAME", help="The judge in use, to gate the others against.")
    ] = None,
    exclude: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A judge or a retiring model not to recommend. Repeatable."),
    ] = None,
    repeats: options.Repeats = None,
    cost: options.Costs = None,
    prices: Annotated[
        list[str] | None,
        Option(metavar="MODEL=IN,OUT", help="A model's dollars a million tokens. Repeatable."),
    ] = None,
    margin: Annotated[
        float | None,
        Option(metavar="D", help=f"The loss of kappa to allow: max_drop, or {MAX_DROP}."),
    ] = None,
    min_kappa: options.MinKappa = None,
    full: Annotated[bool, Option("--full", help="Run every judge on every case.")] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Estimate calls, tokens and cost, and call nothing.")
    ] = False,
    flags: options.RunFlags,
    source: options.VerdictSource,
    html: options.Html = None,
    as_json: options.Json = False,
) -> None:
    """Rank judges, models or prompts, and name the cheapest that would pass the gate."""
    costs = options.costs(cost)
    if source.recorded:
        source.refuse_live_options(
            model=model, base_url=base_url, repeats=repeats, prices=prices, dry_run=dry_run
        )
        found = calibrate.compare(
            source.results(names),
            costs=costs,
            baseline=baseline,
            exclude=exclude or (),
            margin=MAX_DROP if margin is None else margin,
            min_kappa=min_kappa,
        )
    else:
        from calibrate.choosing.contenders import Field
        from calibrate.choosing.live import compare_judges, forecast_comparison
        from calibrate.project.config import Project

        source.refuse_stray_options()
        contenders, skipped = Field(
            names=source.names(names),
            models=model or (),
            base_url=base_url,
            repeats=repeats,
            baseline=baseline,
            exclude=exclude or (),
            costs=costs,
            prices=_prices(prices),
            limits={"max_drop": margin, "min_kappa": min_kappa},
        ).contenders(Project.load(source.config))
        for reason in skipped:
            output.note(f"Skipped: {reason}")
        if dry_run:
            output.emit(output.run(forecast_comparison(contenders, flags.options(), full)), as_json)
            return
        found = output.run(compare_judges(contenders, flags.options(), full=full))
    output.emit(found, as_json, html)
    usages = (one.result.usage for each in found for one in each.entries)
    if any(usage and usage.unmeasured for usage in usages) or not all(e.best for e in found):
        raise Exit(output.INCONCLUSIVE)


def _prices(given: list[str] | None) -> dict[str, dict[str, float]]:
    form = "MODEL=IN,OUT, as in openai:my-model=0.15,0.60"
    try:
        return {
            model: dict(zip(("input", "output"), map(float, both.split(",")), strict=True))
            for model, both in options.named(given, "--prices", form, last=True).items()
        }
    except ValueError:
        raise BadParameter(f"write {form}", param_hint="--prices") from None


def report(
    names: options.Judges = None,
    html: options.Html = None,
    browser: Annotated[bool, Option("--open", help="Open the page in a browser.")] = False,
    split: options.Split = None,
    *,
    source: options.VerdictSource,
) -> None:
    """Write calibrate-report.html from stored or recorded verdicts. No model is called."""
    import webbrowser

    from calibrate.calibration.ranking_view import calibrations_view
    from calibrate.render.html import save

    path = html or DEFAULT
    if source.recorded:
        save(calibrations_view(source.results(names, None, split)), path)
    else:
        from calibrate.calibration.holdout import Side
        from calibrate.gating.report import project_report
        from calibrate.sampling.view import with_rates

        side = Side.parse(split) if split else None
        judges = source.judges(names)
        view, skipped = output.run(project_report(judges, side))
        for reason in skipped:
            output.note(reason)
        save(with_rates(view, judges[0].project.root, [one.metric.name for one in judges]), path)
    output.show(f"Wrote {path}")
    if browser:
        webbrowser.open(path.resolve().as_uri())

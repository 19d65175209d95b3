"""The commands that improve a judge: `probe`, `tune` and `align`."""

from dataclasses import replace
from typing import Annotated

from typer import Exit, Option

import calibrate
from calibrate.cli import options, output
from calibrate.core.errors import InputError, listing


def probe(
    names: options.Judges = None,
    *,
    source: options.VerdictSource,
    where: options.Where = None,
    split: options.Split = None,
    own: Annotated[
        str | None,
        Option(metavar="[KEY=]NAME", help="What the metadata calls the judge's own model."),
    ] = None,
    live: Annotated[
        bool, Option("--live", help="Also call the judge on reformatted, padded and injected text.")
    ] = False,
    limit: Annotated[int, Option(metavar="N", help="The most cases that --live edits.")] = 100,
    repeats: Annotated[int, Option(metavar="N", help="Calls for each text, with --live.")] = 2,
    fresh: options.Fresh = False,
    flags: options.RunFlags,
    show: options.Show = 5,
    as_json: options.Json = False,
    html: options.Html = None,
) -> None:
    """Say why a judge disagrees with people: its biases, weak slices and doubtful labels."""
    from calibrate.calibration.holdout import Side
    from calibrate.calibration.run import current_calibrations
    from calibrate.diagnostics.probe import LiveProbes, probe, probe_judges

    calls = LiveProbes(limit, repeats, fresh)
    if live and source.recorded:
        raise InputError("--live calls a judge of calibrate.toml, so it cannot go with --labels.")
    if not live and calls != LiveProbes():
        raise InputError("--limit, --repeats and --fresh are for the live probes. Add --live.")
    if live:
        judges, budget, wanted = source.judges(names), flags.options(), options.where(where)
        current = output.run(current_calibrations(judges, budget, side=Side.parse(split or "dev")))
        results = calibrate.Calibrations(current).where(**wanted)
        found = output.run(probe_judges(judges, results.judges, own, calls, budget))
    else:
        found = probe(source.results(names, where, source.working_on(split)), own=own)
    output.emit(found, as_json, html, show)
    if not live and not source.recorded:
        output.note("To probe formatting, padding and injection with new calls, add --live.")
    if live and any(one.doubts for one in found):
        raise Exit(output.INCONCLUSIVE)


def tune(
    names: options.Judges = None,
    *,
    source: options.VerdictSource,
    where: options.Where = None,
    split: options.Split = None,
    target: Annotated[
        float, Option(metavar="SHARE", help="The agreement that a review band should bring.")
    ] = 0.95,
    cost: options.Costs = None,
    max_panel_cost: Annotated[
        float | None,
        Option(metavar="USD", help="For 1,000 verdicts; with no costs known, in calls a case."),
    ] = None,
    save: Annotated[
        bool, Option("--save", help="Write a clearly better cut to calibrate.toml.")
    ] = False,
    as_json: options.Json = False,
    html: options.Html = None,
) -> None:
    """Find the cut, review band and panel that best match people. No model is called."""
    if save and (source.recorded or where):
        raise InputError("--save changes a judge of calibrate.toml: drop --labels and --where.")
    costs = options.costs(cost)
    results = source.results(names, where, source.working_on(split))
    found = calibrate.tune(results, target=target, costs=costs, max_panel_cost=max_panel_cost)
    output.emit(found, as_json, html)
    if not save:
        return
    from calibrate.project.config import Project
    from calibrate.project.editing import edits

    project = Project.load(source.config)
    for one, result in zip(found, results, strict=True):
        if result.doubts or not one.settings:
            output.note(f"Left {one.name} as it is: {' '.join(result.doubts) or 'no clear gain.'}")
            continue
        for edit in edits(project, one.name, one.settings, result.criterion):
            edit.save()
            output.note(f"Saved the cut of {one.name} in {edit.path}. Next: calibrate accept")


def align(
    names: options.Judges = None,
    *,
    source: options.VerdictSource,
    proposer: Annotated[
        str | None,
        Option(metavar="MODEL", help="The model that writes revisions. By default, the judge's."),
    ] = None,
    budget: Annotated[int, Option(min=1, metavar="N", help="The most calls to make.")] = 1000,
    max_cost: options.MaxCost = None,
    proposals: Annotated[int, Option(min=1, metavar="N", help="Revisions to try in a round.")] = 3,
    rounds: Annotated[int, Option(min=1, metavar="N", help="The most rounds.")] = 5,
    split: options.Split = None,
    examples: Annotated[int, Option(min=0, metavar="N", help="The most examples to add.")] = 4,
    save: Annotated[bool, Option("--save", help="Apply a revision that wins.")] = False,
    as_json: options.Json = False,
) -> None:
    """Have a model revise a judge's prompt, and offer the revision if it wins on held-out cases.

    With --labels, the recorded verdicts of that judge stand in for its stored ones.
    """
    from calibrate.calibration.run import current_calibrations
    from calibrate.metrics.criterion import full_name
    from calibrate.project.config import Project
    from calibrate.project.editing import edits
    from calibrate.project.judges import load_judges
    from calibrate.render.display import ResultSet
    from calibrate.tuning.revising import Wording

    project = Project.load(source.config)
    judges, _ = load_judges(project, source.names(names))
    if len(judges) > 1:
        each = listing(full_name(judge.metric) for judge in judges)
        raise InputError(f"align works on one judge. Name one of: {each}.")
    metric, concurrency = judges[0].metric, judges[0].config.concurrency
    Wording.of(metric)
    if split not in (None, "dev", "all"):
        raise InputError("align learns from the dev cases, and keeps the test cases to test on.")
    model = proposer and load_judges(project, [metric.name], proposer)[0][0].metric.judge_model
    if source.recorded:
        results = source.results([metric.name]).judges
    else:  # this very judge, which learns from its stored run which files its code reads
        source.refuse_stray_options()
        results = output.run(current_calibrations(judges))
    with output.only_results():
        found = calibrate.align(
            results,
            metric,
            model=model,
            budget=budget,
            max_cost=max_cost,
            proposals=proposals,
            rounds=rounds,
            examples=examples,
            concurrency=concurrency,
            root=project.root,
        )
    changes = edits(project, metric.name, found.settings)
    found = replace(found, diff="\n".join(map(str, changes)) or None)
    output.emit(ResultSet([found]), as_json)
    for edit in changes if save else ():
        edit.save()
        output.note(f"Saved {edit.path}. Next: calibrate run, then calibrate accept")
    if found.doubts:
        raise Exit(output.INCONCLUSIVE)

"""`calibrate tune`."""

from typing import Annotated

from typer import Option

from calibrate.cli import options, output
from calibrate.cli.source import VerdictSource
from calibrate.core.errors import InputError


def tune(
    names: options.Judges = None,
    *,
    source: VerdictSource,
    where: options.Where = None,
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
    from calibrate.tuning.tune import tune

    if save and (source.recorded or where):
        raise InputError("--save changes a judge of calibrate.toml: drop --labels and --where.")
    costs = options.costs(cost)
    results = source.results(names, where)
    found = tune(results, target=target, costs=costs, max_panel_cost=max_panel_cost)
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
        for edit in edits(project, one.name, one.settings):
            edit.save()
            output.note(f"Saved the cut of {one.name} in {edit.path}. Next: calibrate accept")

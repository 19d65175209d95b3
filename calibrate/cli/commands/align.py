"""`calibrate align`."""

from dataclasses import replace
from typing import Annotated

from typer import Exit, Option

from calibrate.cli import options, output
from calibrate.cli.source import VerdictSource
from calibrate.core.errors import InputError, listing


def align(
    names: options.Judges = None,
    *,
    source: VerdictSource,
    proposer: Annotated[
        str | None,
        Option(metavar="MODEL", help="The model that writes revisions. By default, the judge's."),
    ] = None,
    budget: Annotated[int, Option(min=1, metavar="N", help="The most calls to make.")] = 1000,
    max_cost: Annotated[
        float | None, Option(min=0, metavar="USD", help="Stop, resumably, at this cost.")
    ] = None,
    proposals: Annotated[int, Option(min=1, metavar="N", help="How many revisions to try.")] = 3,
    examples: Annotated[int, Option(min=0, metavar="N", help="The most examples to add.")] = 4,
    save: Annotated[bool, Option("--save", help="Apply a revision that wins.")] = False,
    as_json: options.Json = False,
) -> None:
    """Have a model revise a judge's rubric, and offer the revision if it wins on held-out cases.

    With --labels, the recorded verdicts of that judge stand in for its stored ones.
    """
    from calibrate.project.config import Project
    from calibrate.project.editing import edits
    from calibrate.project.judges import load_judges
    from calibrate.render.display import ResultSet
    from calibrate.tuning.align import align
    from calibrate.tuning.proposals import criteria_of

    project = Project.load(source.config)
    judges, _ = load_judges(project, source.names(names))
    if len(judges) > 1:
        raise InputError(f"align works on one judge. Name one of: {listing(project.judges)}.")
    metric, concurrency = judges[0].metric, judges[0].config.concurrency
    criteria_of(metric)
    model = proposer and load_judges(project, [metric.name], proposer)[0][0].metric.judge_model
    results = source.results([metric.name])
    with output.only_results():
        found = align(
            results,
            metric,
            model=model,
            budget=budget,
            max_cost=max_cost,
            proposals=proposals,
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

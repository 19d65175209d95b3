"""`calibrate estimate`."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from calibrate.cli import options, output
from calibrate.cli.run_flags import RunFlags
from calibrate.cli.slicing import Where, sliced
from calibrate.cli.source import VerdictSource
from calibrate.core.errors import InputError


def estimate(
    names: options.Judges = None,
    *,
    source: VerdictSource,
    design: Annotated[
        str | None,
        Option(
            metavar="random|by-verdict|by-label|elsewhere",
            help="How the labelled cases were chosen, unless `calibrate sample` chose them.",
        ),
    ] = None,
    traffic: Annotated[
        Path | None,
        Option(metavar="FILE", help="The unlabelled cases; with --labels, the verdicts on them."),
    ] = None,
    pass_at: Annotated[
        str | None, Option(metavar="LABEL", help="On a wider scale, the worst label that passes.")
    ] = None,
    where: Where = None,
    flags: RunFlags,
    as_json: options.Json = False,
) -> None:
    """Estimate the true pass rate behind a judge's verdicts on unlabelled traffic."""
    from calibrate.engine.sync import run_sync
    from calibrate.report.advice import as_json as document
    from calibrate.sampling.estimate import estimate, estimate_judges

    if where and (traffic or not source.recorded):
        raise InputError("--where needs --labels, with the traffic among the --verdicts.")
    if source.recorded:
        reading = {key: source.keywords()[key] for key in ("columns", "encoding", "threshold")}
        rates = [
            estimate(result, traffic, design=design, pass_at=pass_at, **reading)
            for result in sliced(source.results(names), where)
        ]
    else:
        with output.only_results():
            judges, budget = source.judges(names), flags.options()
            rates = run_sync(estimate_judges(judges, traffic, design, pass_at, budget))
    entries = {"judges": [rate.to_dict() for rate in rates]}
    output.show(document(entries) if as_json else "\n\n".join(map(repr, rates)))
    if not source.recorded and any(rate.doubts for rate in rates):
        raise Exit(output.INCONCLUSIVE)

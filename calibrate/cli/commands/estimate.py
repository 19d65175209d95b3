"""`calibrate estimate`."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from calibrate.cli import options, output
from calibrate.cli.run_flags import RunFlags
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
    where: options.Where = None,
    flags: RunFlags,
    as_json: options.Json = False,
) -> None:
    """Estimate the true pass rate behind a judge's verdicts on unlabelled traffic."""
    from calibrate.render.display import ResultSet

    if where and (traffic or not source.recorded):
        raise InputError("--where needs --labels, with the traffic among the --verdicts.")
    if source.recorded:
        from calibrate.sampling.estimate import estimate

        reading = {key: source.keywords()[key] for key in ("columns", "encoding", "threshold")}
        rates = [
            estimate(result, traffic, design=design, pass_at=pass_at, **reading)
            for result in source.results(names, where)
        ]
    else:
        from calibrate.sampling.live import estimate_judges

        judges = source.judges(names)
        rates = output.run(estimate_judges(judges, traffic, design, pass_at, flags.options()))
    output.emit(ResultSet(rates), as_json)
    if not source.recorded and any(rate.doubts for rate in rates):
        raise Exit(output.INCONCLUSIVE)

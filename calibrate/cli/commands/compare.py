"""`calibrate compare`."""

from dataclasses import replace
from typing import Annotated

from typer import Exit, Option

from calibrate.cli import options, output
from calibrate.cli.run_flags import RunFlags
from calibrate.cli.source import VerdictSource
from calibrate.core.verdict import MAX_DROP


def compare(
    names: options.Judges = None,
    *,
    model: Annotated[
        list[str] | None,
        Option("--model", metavar="MODEL", help="Also try each judge on this model. Repeatable."),
    ] = None,
    base_url: options.BaseUrl = None,
    repeats: options.Repeats = None,
    cost: options.Costs = None,
    margin: Annotated[
        float, Option(metavar="D", help="The loss of kappa that would matter to you.")
    ] = MAX_DROP,
    min_kappa: options.MinKappa = None,
    flags: RunFlags,
    source: VerdictSource,
    html: options.Html = None,
    as_json: options.Json = False,
) -> None:
    """Rank judges, models or prompts, and name the cheapest that is not shown to be worse."""
    from calibrate.calibration.compare import compare

    costs = options.costs(cost)
    if source.recorded:
        source.refuse_live_options(model=model, base_url=base_url, repeats=repeats)
        results = source.results(names).judges
    else:
        from calibrate.calibration.run import current_calibrations

        judges = source.judges(names)
        for other in dict.fromkeys(model or ()):
            swapped = source.judges(names, other, base_url)
            judges += [judge for judge in swapped if judge.config not in [j.config for j in judges]]
        judges = [judge.with_settings(repeats=repeats) for judge in judges]
        if len(judges) < 2:
            compare()
        results = output.run(current_calibrations(judges, flags.options()))
        results = [
            replace(result, name=f"{result.name} ({judge.config.model})") if model else result
            for judge, result in zip(judges, results, strict=True)
        ]
    found = compare(results, costs=costs, margin=margin, min_kappa=min_kappa)
    output.emit(found, as_json, html)
    stopped = any(result.usage and result.usage.unmeasured for result in results)
    if stopped or any(each.best is None for each in found):
        raise Exit(output.INCONCLUSIVE)

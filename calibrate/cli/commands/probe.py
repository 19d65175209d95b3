"""`calibrate probe`."""

from typing import Annotated

from typer import Exit, Option

from calibrate.cli import options, output
from calibrate.cli.run_flags import RunFlags
from calibrate.cli.source import VerdictSource
from calibrate.core.errors import InputError


def probe(
    names: options.Judges = None,
    *,
    source: VerdictSource,
    where: options.Where = None,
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
    flags: RunFlags,
    show: options.Show = 5,
    as_json: options.Json = False,
    html: options.Html = None,
) -> None:
    """Say why a judge disagrees with people: its biases, weak slices and doubtful labels."""
    from calibrate.calibration.result import Calibrations
    from calibrate.calibration.run import current_calibrations
    from calibrate.diagnostics.live import LiveProbes
    from calibrate.diagnostics.probe import probe, probe_judges

    calls = LiveProbes(limit, repeats, fresh)
    if live and source.recorded:
        raise InputError("--live calls a judge of calibrate.toml, so it cannot go with --labels.")
    if not live and calls != LiveProbes():
        raise InputError("--limit, --repeats and --fresh are for the live probes. Add --live.")
    if live:
        judges, budget, wanted = source.judges(names), flags.options(), options.where(where)
        results = Calibrations(output.run(current_calibrations(judges, budget))).where(**wanted)
        found = output.run(probe_judges(judges, results.judges, own, calls, budget))
    else:
        found = probe(source.results(names, where), own=own)
    output.emit(found, as_json, html, show)
    if not live and not source.recorded:
        output.note("To probe formatting, padding and injection with new calls, add --live.")
    if live and any(one.doubts for one in found):
        raise Exit(output.INCONCLUSIVE)

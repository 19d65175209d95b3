"""`calibrate probe`."""

from typing import Annotated

from typer import Exit, Option

from calibrate.cli import options, output
from calibrate.cli.html import Html, save_html
from calibrate.cli.run_flags import RunFlags
from calibrate.cli.slicing import Where, sliced
from calibrate.cli.source import VerdictSource
from calibrate.core.errors import InputError


def probe(
    names: options.Judges = None,
    *,
    source: VerdictSource,
    where: Where = None,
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
    html: Html = None,
) -> None:
    """Say why a judge disagrees with people: its biases, weak slices and doubtful labels."""
    from calibrate.diagnostics.probe import Live, probe, probe_judges
    from calibrate.diagnostics.view import describe_all
    from calibrate.engine.sync import run_sync
    from calibrate.report.advice import as_json as document

    calls = Live(limit, repeats, fresh)
    if live and source.recorded:
        raise InputError("--live calls a judge of calibrate.toml, so it cannot go with --labels.")
    if not live and calls != Live():
        raise InputError("--limit, --repeats and --fresh are for the live probes. Add --live.")
    if live:
        from calibrate.api.sources import calibrations

        judges, budget = source.judges(names), flags.options()
        with output.only_results():
            results = sliced(run_sync(calibrations(judges, calls=True, options=budget)), where)
            found = run_sync(probe_judges(judges, results, own, calls, budget))
    else:
        found = probe(sliced(source.results(names), where), own=own)
    output.show(document(found.to_dict()) if as_json else describe_all(found, show))
    save_html(html, found)
    if not live and not source.recorded:
        output.note("To probe formatting, padding and injection with new calls, add --live.")
    if live and any(one.doubts for one in found):
        raise Exit(output.INCONCLUSIVE)

"""`calibrate report`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from calibrate.cli import options, output
from calibrate.cli.source import VerdictSource

DEFAULT = Path("calibrate-report.html")


def report(
    names: options.Judges = None,
    html: options.Html = None,
    browser: Annotated[bool, Option("--open", help="Open the page in a browser.")] = False,
    *,
    source: VerdictSource,
) -> None:
    """Write calibrate-report.html from stored or recorded verdicts. No model is called."""
    import webbrowser

    from calibrate.calibration.ranking_view import calibrations_view
    from calibrate.calibration.result import Calibrations
    from calibrate.render.html import save

    path = html or DEFAULT
    if source.recorded:
        save(calibrations_view(source.results(names)), path)
    else:
        from calibrate.gating.report import project_contexts, stored_results

        judges = source.judges(names)
        results, skipped = output.run(stored_results(judges))
        for reason in skipped:
            output.note(reason)
        save(calibrations_view(Calibrations(results), project_contexts(judges)), path)
    output.show(f"Wrote {path}")
    if browser:
        webbrowser.open(path.resolve().as_uri())

"""`calibrate report`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from calibrate.cli import options, output
from calibrate.cli.html import Html
from calibrate.cli.source import VerdictSource

DEFAULT = Path("calibrate-report.html")


def report(
    names: options.Judges = None,
    html: Html = None,
    browser: Annotated[bool, Option("--open", help="Open the page in a browser.")] = False,
    *,
    source: VerdictSource,
) -> None:
    """Write calibrate-report.html from stored or recorded verdicts. No model is called."""
    import webbrowser

    from calibrate.engine.sync import run_sync
    from calibrate.gating.report import stored_results, write_report

    path = html or DEFAULT
    if source.recorded:
        write_report(source.results(names), path)
    else:
        judges = source.judges(names)
        with output.only_results():
            results, skipped = run_sync(stored_results(judges))
        for reason in skipped:
            output.note(reason)
        write_report(results, path, judges)
    output.show(f"Wrote {path}")
    if browser:
        webbrowser.open(path.resolve().as_uri())

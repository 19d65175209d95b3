"""`calibrate report`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from calibrate.cli import options, output
from calibrate.cli.html import Html
from calibrate.cli.source import Source

DEFAULT = Path("calibrate-report.html")


def report(
    names: options.Judges = None,
    html: Html = None,
    browser: Annotated[bool, Option("--open", help="Open the page in a browser.")] = False,
    *,
    source: Source,
) -> None:
    """Write the HTML report from stored or recorded verdicts. No model is called."""
    import webbrowser

    from calibrate.api.report import write_report

    path = html or DEFAULT
    write_report(source.results(names), path, () if source.recorded else source.judges(names))
    output.show(f"Wrote {path}")
    if browser:
        webbrowser.open(path.resolve().as_uri())

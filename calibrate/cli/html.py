"""`--html FILE`, for every command that has a report."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from calibrate.cli import output
from calibrate.render.target import HTML, checked_target

if TYPE_CHECKING:
    from calibrate.project.judges import Judge


def _checked(path: Path | None) -> Path | None:
    return path and checked_target(path, HTML)


Html = Annotated[
    Path | None,
    Option("--html", metavar="FILE", callback=_checked, help="Save the report as one HTML page."),
]


def save_html(path: Path | None, result: object, judges: Sequence["Judge"] = ()) -> None:
    """Write the report, if one was asked for."""
    if path is not None:
        from calibrate.gating.report import write_report

        write_report(result, path, judges)
        output.note(f"Report: {path}")

"""`calibrate agree`."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from calibrate.cli import options, output
from calibrate.cli.source import Reading


def agree(
    labels: Annotated[Path, Argument(help="People's labels: CSV, TSV, JSON, JSONL or xlsx.")],
    verdicts: Annotated[
        Path | None, Argument(help="The judge's verdicts, unless LABELS holds both.")
    ] = None,
    *,
    reading: Reading,
    where: options.Where = None,
    alt_test: Annotated[
        float | None,
        Option(metavar="EPSILON", help="Test whether the judge can stand in for an annotator."),
    ] = None,
    show: options.Show = 3,
    as_json: options.Json = False,
    html: options.Html = None,
) -> None:
    """Compare recorded verdicts with people's labels. No model is called."""
    from calibrate.calibration.agree import agree
    from calibrate.render.view import view_of

    results = agree(labels, verdicts, **reading.keywords()).where(**options.where(where))
    view = view_of(results)
    if alt_test is None:
        view = replace(view, data=lambda: {"judges": _entries(results, [None] * len(results))})
    else:
        from calibrate.diagnostics.alt_test import alt_tests
        from calibrate.diagnostics.view import alt_test_views

        tests = alt_tests(results.judges, alt_test)
        parts = [*view.parts, *alt_test_views(dict(zip(results, tests, strict=True)))]
        view = replace(view, parts=parts, data=lambda: {"judges": _entries(results, tests)})
    output.emit(view, as_json, html, show)


def _entries(results: Iterable[Any], tests: Iterable[Any]) -> list[dict[str, Any]]:
    pairs = zip(results, tests, strict=True)
    return [result.to_dict() | {"alt_test": test and test.to_dict()} for result, test in pairs]

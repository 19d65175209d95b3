"""`calibrate agree`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from calibrate.cli import options, output
from calibrate.cli.html import Html, save_html
from calibrate.cli.slicing import Where, sliced
from calibrate.cli.source import Reading


def agree(
    labels: Annotated[Path, Argument(help="People's labels: CSV, TSV, JSON, JSONL or xlsx.")],
    verdicts: Annotated[
        Path | None, Argument(help="The judge's verdicts, unless LABELS holds both.")
    ] = None,
    *,
    reading: Reading,
    where: Where = None,
    alt_test: Annotated[
        float | None,
        Option(metavar="EPSILON", help="Test whether the judge can stand in for an annotator."),
    ] = None,
    show: options.Show = 3,
    as_json: options.Json = False,
    html: Html = None,
) -> None:
    """Compare recorded verdicts with people's labels. No model is called."""
    from calibrate.calibration.agree import agree
    from calibrate.calibration.result import Calibrations
    from calibrate.calibration.view import describe_all
    from calibrate.render.document import document, judge_entry

    results, tests = sliced(agree(labels, verdicts, **reading.keywords()).judges, where), {}
    if alt_test is not None:
        from calibrate.diagnostics.alt_test import alt_tests

        tests = dict(zip(results, alt_tests(results, alt_test), strict=True))
    if as_json:
        entries = {result: test and test.to_dict() for result, test in tests.items()}
        output.show(document(judge_entry(r) | {"alt_test": entries.get(r)} for r in results))
    else:
        output.show(describe_all(results, show))
        if tests:
            from calibrate.diagnostics.view import describe_alt_tests

            output.show(f"\n{describe_alt_tests(tests)}")
    save_html(html, Calibrations(results))

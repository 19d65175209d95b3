"""`calibrate agree`."""

from pathlib import Path
from typing import Annotated, Any, cast

from typer import Argument, Option

from calibrate.cli import options, output


def agree(
    labels: Annotated[Path, Argument(help="People's labels: CSV, TSV, JSON, JSONL or xlsx.")],
    verdicts: Annotated[
        Path | None, Argument(help="The judge's verdicts, unless LABELS holds both.")
    ] = None,
    judge: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this judge. Repeatable.")
    ] = None,
    criterion: options.Criterion = None,
    scale: options.ScaleSpec = None,
    cases: options.Cases = None,
    weights: options.Weights = None,
    consensus: options.Consensus = None,
    pass_label: options.PassLabel = None,
    threshold: options.Threshold = None,
    column: options.Columns = None,
    encoding: options.Encoding = None,
    show: options.Show = 3,
    as_json: options.Json = False,
) -> None:
    """Compare recorded verdicts with people's labels. No model is called."""
    from calibrate.api.agree import agree
    from calibrate.report.document import document, judge_entry
    from calibrate.report.terminal import describe_all

    results = agree(
        labels,
        verdicts,
        judge=judge or (),
        criterion=criterion,
        scale=scale,
        cases=cases,
        weights=cast(Any, weights),
        consensus=cast(Any, consensus),
        pass_label=pass_label,
        threshold=threshold,
        columns=options.column_names(column),
        encoding=encoding,
    )
    output.show(
        document(map(judge_entry, results)) if as_json else describe_all(results.judges, show)
    )

"""`calibrate dataset`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Exit, Option, Typer

import calibrate
from calibrate.cli import options, output

dataset = Typer(
    help="Keep the dataset healthy: lint, diff, add to or export it.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_WHERE = "A dataset's folder, or a file of cases. By default, evals/."
Folder = Annotated[Path | None, Option("--path", metavar="PATH", help=_WHERE)]
Layer = Annotated[str, Option(metavar="core|regression|production", help="Where new cases go.")]
Patterns = Annotated[
    list[str] | None,
    Option("--pattern", metavar="NAME=REGEX", help="A kind of personal data. Repeatable."),
]


@dataset.command()
def lint(
    path: Annotated[
        Path | None, Argument(help="By default evals/, and each judge's cases and labels.")
    ] = None,
    labels: Annotated[Path | None, Option(metavar="FILE", help="Labels for those cases.")] = None,
    against: Annotated[
        str | None, Option(metavar="GIT_REF", help="Look for deletions and edits since (HEAD).")
    ] = None,
    strict: Annotated[bool, Option("--strict", help="Let warnings block too.")] = False,
    pattern: Patterns = None,
    column: options.Columns = None,
    encoding: options.Encoding = None,
    show: Annotated[int, Option(min=0, metavar="N", help="How many to print for a rule.")] = 5,
    as_json: options.Json = False,
    config: options.Config = None,
) -> None:
    """Find duplicates, personal data, gaps and stale labels. Exits 1 on a blocking finding."""
    result = calibrate.lint_dataset(
        path,
        labels=labels,
        against=against,
        strict=strict,
        patterns=_patterns(pattern),
        columns=options.column_names(column),
        encoding=encoding,
        config=config,
    )
    output.emit(result, as_json, most=show)
    if not result.passed:
        raise Exit(output.FAILED)


@dataset.command()
def diff(
    before: Annotated[str, Argument(help="A git ref.")] = "HEAD",
    after: Annotated[str | None, Argument(help="Another. By default, the working tree.")] = None,
    path: Folder = None,
    show: options.Show = 20,
    as_json: options.Json = False,
    config: options.Config = None,
) -> None:
    """Show which cases were added, removed or changed between two git refs."""
    result = calibrate.diff_dataset(before, after, path, config=config)
    output.emit(result, as_json, most=show)


@dataset.command()
def add(
    file: Annotated[Path | None, Argument(help="A file of failures, as cases.")] = None,
    asked: Annotated[
        str | None, Option("--input", metavar="TEXT", help="What the user asked.")
    ] = None,
    answer: Annotated[
        str | None, Option("--output", "--actual-output", metavar="TEXT", help="The bad answer.")
    ] = None,
    expected: Annotated[
        str | None, Option("--expected", "--expected-output", metavar="TEXT", help="A good one.")
    ] = None,
    context: Annotated[
        list[str] | None, Option(metavar="TEXT", help="A retrieved passage. Repeatable.")
    ] = None,
    case_id: Annotated[str | None, Option("--id", metavar="ID", help="The case's id.")] = None,
    trace: Annotated[str | None, Option(metavar="ID", help="Add this stored trace.")] = None,
    source: Annotated[str | None, Option(metavar="TEXT", help="Where it came from.")] = None,
    layer: Layer = "production",
    pattern: Patterns = None,
    path: Folder = None,
    column: options.Columns = None,
    encoding: options.Encoding = None,
    as_json: options.Json = False,
    config: options.Config = None,
) -> None:
    """Turn a failure or a stored trace into an unreviewed case, without its personal data."""
    typed = {"id": case_id, "input": asked, "actual_output": answer, "retrieval_context": context}
    case = {field: value for field, value in typed.items() if value is not None}
    if file and case:
        raise BadParameter("give a file or --input, not both", param_hint="FILE")
    result = calibrate.add_cases(
        file or case or None,
        trace=trace,
        expected_output=expected,
        layer=layer,
        source=source,
        patterns=_patterns(pattern),
        path=path,
        columns=options.column_names(column),
        encoding=encoding,
        config=config,
    )
    output.emit(result, as_json)


@dataset.command()
def synthesize(
    documents: Annotated[list[Path], Argument(help="Text or Markdown files, or folders of them.")],
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    count: Annotated[int, Option(min=1, metavar="N", help="How many cases, at most.")] = 20,
    layer: Layer = "production",
    pattern: Patterns = None,
    path: Folder = None,
    encoding: options.Encoding = None,
    concurrency: options.Concurrency = None,
    fresh: options.Fresh = False,
    as_json: options.Json = False,
    config: options.Config = None,
) -> None:
    """Draft cases from documents with a model. They are marked unreviewed and model-made."""
    from calibrate.models import resolve_model

    result = calibrate.synthesize(
        documents,
        resolve_model(model, **({"base_url": base_url} if base_url else {})),
        count=count,
        layer=layer,
        patterns=_patterns(pattern),
        path=path,
        encoding=encoding,
        concurrency=concurrency,
        fresh=fresh,
        config=config,
    )
    output.emit(result, as_json)


@dataset.command()
def export(
    out: Annotated[Path, Argument(help="A new .jsonl, .json, .csv or .tsv file.")],
    path: Folder = None,
    column: options.Columns = None,
    encoding: options.Encoding = None,
    config: options.Config = None,
) -> None:
    """Save the cases as one file. With --path, this converts another tool's cases."""
    from calibrate.datasets.location import DatasetLocation

    if out.exists():
        raise BadParameter(f"{out} exists already", param_hint="OUT")
    where = DatasetLocation.of(path, config).path
    cases = calibrate.Dataset.load(where, columns=options.column_names(column), encoding=encoding)
    cases.save(out)
    output.show(f"{cases!r}\nSaved as {out}")


def _patterns(pairs: list[str] | None) -> dict[str, str]:
    return options.named(pairs, "--pattern", r"NAME=REGEX, as in 'order=ORD-\d+'")

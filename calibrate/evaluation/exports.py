"""An evaluation as JSON, Markdown, CSV or JUnit XML."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

from calibrate.data.files import write_text
from calibrate.data.writing import write_rows
from calibrate.evaluation import view as evaluation
from calibrate.evaluation.result import Evaluation
from calibrate.render import markdown
from calibrate.render.document import SCHEMA_VERSION, Json
from calibrate.render.junit import Check, junit
from calibrate.report.failures import metric_line
from calibrate.store.results import SPAN_COLUMNS, CaseResult, as_json
from calibrate.store.runs import Run

_MOST_ROWS = 100
_METRIC_KEYS = ("name", "outcome", "score", "threshold", "label", "reason", "error")
_TEXTS = ("input", "actual_output", "expected_output")


def header_entry(run: Run) -> Json:
    started = datetime.fromtimestamp(run.started_at, UTC).isoformat(timespec="seconds")
    return {key: value for key, value in vars(run).items() if key != "summary"} | {
        "started_at": started
    }


def run_entry(result: Evaluation) -> Json:
    """The JSON document, without its cases."""
    return {
        "schema_version": SCHEMA_VERSION,
        "verdict": result.verdict,
        "run": header_entry(result.run),
        **asdict(result.summary),
        "counts": result.counts,
        "doubts": result.doubts,
        "notes": evaluation.notes(result),
    }


def case_entry(one: CaseResult) -> Json:
    keys = ("name", "repeat", "outcome", "blocking", "message", "seconds")
    return {
        **_picked(one, keys),
        "case": json.loads(as_json(one.case)),
        "metrics": [
            {**_picked(m, (*_METRIC_KEYS, "span_id")), "steps": json.loads(as_json(m.steps))}
            for m in one.metrics
        ],
        "spans": [_picked(span, SPAN_COLUMNS.split(", ")) for span in one.spans],
    }


def json_lines(result: Evaluation) -> Iterator[str]:
    """The JSON document, a case a line, so that a large one is never whole in memory."""
    yield json.dumps(run_entry(result), indent=2, allow_nan=False)[:-2] + ',\n  "cases": [\n'
    for at, one in enumerate(result.cases):
        yield ",\n" * bool(at) + "    " + json.dumps(case_entry(one), allow_nan=False)
    yield "\n  ]\n}\n"


def as_markdown(result: Evaluation) -> str:
    def sentences(lines: Sequence[str]) -> list[str]:
        return [f"- {markdown.cell(line)}" for line in lines]

    failures = list(islice(evaluation.once_each(result.failures()), _MOST_ROWS))
    rows = [
        (evaluation.case_title(one, result.summary.repeats), one.case.input or "", _why(one))
        for one in failures
    ]
    header, spreads = evaluation.spread_table(result, _MOST_ROWS)
    blocks = [
        [f"## {markdown.cell(evaluation.headline(result))}"],
        sentences(evaluation.reasons(result)),
        markdown.table(*evaluation.metric_table(result.summary)),
        sentences([*evaluation.standings(result), *evaluation.notes(result)]),
        markdown.table(header, spreads) if spreads else [],
        sentences(evaluation.jitter_notes(result)),
        markdown.table(["did not pass", "input", "why"], rows) if rows else [],
        [f"Only the first {_MOST_ROWS} are listed."] * (len(rows) == _MOST_ROWS),
        sentences(evaluation.closing_lines(result)),
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _picked(record: object, keys: Sequence[str]) -> dict[str, Any]:
    return {key: getattr(record, key) for key in keys}


def _why(one: CaseResult) -> str:
    return " ".join(metric_line(m) for m in one.metrics if not m.passed) or one.message


def _write_csv(result: Evaluation, path: Path) -> None:
    def rows() -> Iterator[list[str]]:
        for one in result.cases:
            for metric in one.metrics:
                measured = _picked(metric, _METRIC_KEYS).values()
                cells = [one.name, one.repeat, *measured, *_picked(one.case, _TEXTS).values()]
                yield ["" if cell is None else str(cell) for cell in cells]

    write_rows(path, ["case_id", "repeat", "metric", *_METRIC_KEYS[1:], *_TEXTS], rows())


def _write_junit(result: Evaluation, path: Path) -> None:
    def check(one: CaseResult) -> Check:
        name = one.name + f" repeat {one.repeat + 1}" * (result.summary.repeats > 1)
        if one.passed:
            return Check(name, None, "")
        if not one.blocking:
            return Check(name, "skipped", _why(one))
        return Check(name, "error" if one.outcome == "error" else "failure", _why(one))

    doubts = [Check("the run", "error", doubt) for doubt in result.doubts]
    write_text(path, junit("calibrate eval", [*map(check, result.cases), *doubts]))


WRITERS: dict[str, Callable[[Evaluation, Path], object]] = {
    ".md": lambda result, path: write_text(path, as_markdown(result)),
    ".json": lambda result, path: write_text(path, "".join(json_lines(result))),
    ".csv": _write_csv,
    ".xml": _write_junit,
    ".html": lambda result, path: result.to_html(path),
}

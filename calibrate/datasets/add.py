"""Adding unreviewed cases to a dataset, without duplicates or personal data."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

from filelock import FileLock

from calibrate.core.case import Case
from calibrate.core.errors import InputError, unknown
from calibrate.core.inputs import CasesLike, ColumnNames, FilePath
from calibrate.data.cases import LAYERS, Entry, entries
from calibrate.data.files import read_text, write_text
from calibrate.data.writing import as_record, json_lines
from calibrate.datasets.checks import asked, near_duplicates
from calibrate.datasets.location import DatasetLocation
from calibrate.render.display import Displayable
from calibrate.render.text import clip

_LOCK_SECONDS = 60


@dataclass(frozen=True, repr=False)
class Added(Displayable):
    """The cases as they were saved, why any other was `refused`, and what was `replaced`."""

    file: Path
    cases: list[Case]
    refused: list[str]
    replaced: dict[str, int]
    notes: list[str] = field(default_factory=list)


def add_cases(
    cases: Case | Mapping[str, Any] | CasesLike | None = None,
    *,
    trace: str | None = None,
    expected_output: str | None = None,
    layer: str = "production",
    source: str | None = None,
    patterns: Mapping[str, str] | None = None,
    path: FilePath | None = None,
    columns: ColumnNames | None = None,
    encoding: str | None = None,
    config: FilePath | None = None,
) -> Added:
    """Add cases or a stored trace to the dataset, as unreviewed, in evals/LAYER/added.jsonl.

    Personal data of a known form is replaced first. A case whose input or id the dataset already
    has is refused, and if all are, that is an error.

    Args:
        cases: A case or a dict, or a list, frame or file of them.
        trace: The id of a stored trace to add instead, or the start of it.
        expected_output: The answer that the one case should have had.
        layer: `"core"`, `"regression"` or `"production"`.
        source: Where the cases came from, for their metadata.
        patterns: More kinds of personal data, each a name and a regular expression.
        path: The dataset's folder. By default, evals/.
        columns: The names of columns that are not recognised.
        encoding: The files' text encoding, if it is unusual.
        config: The calibrate.toml to read. By default, the nearest one, if there is any.

    Example:
        >>> add_cases({"input": "Why was ana@example.com charged twice?"}).replaced
        {'email': 1}
    """
    location = DatasetLocation.of(path, config, patterns)
    if (cases is None) == (trace is None):
        raise InputError("give one thing to add: a case (--input), a file of cases, or --trace.")
    if trace is not None:
        from calibrate.evaluation.history import History

        cases, source = History(location.project.root).trace_case(trace), source or f"trace {trace}"
    given = entries([cases] if isinstance(cases, Case | Mapping) else cases, columns, encoding)
    records = list(map(_record, given))
    if expected_output is not None and len(records) > 1:
        raise InputError(f"one expected output cannot serve {len(records):,} cases.")
    for record in records:
        metadata = record.setdefault("metadata", {})
        metadata["source"] = source or metadata.get("source") or "production"
        record |= {} if expected_output is None else {"expected_output": expected_output}
    return admit(location, layer_file(location, layer, "added"), records)


def layer_file(location: DatasetLocation, layer: str, name: str) -> Path:
    if layer not in LAYERS:
        raise unknown("layer", layer, LAYERS)
    if location.path.is_file():
        raise InputError(f"{location.path} is a file. Cases are added to a dataset's folder.")
    return location.path / layer / f"{name}.jsonl"


def admit(location: DatasetLocation, file: Path, records: Iterable[dict[str, Any]]) -> Added:
    """Append to `file` those of the records that are new to the dataset."""
    try:
        location.path.mkdir(parents=True, exist_ok=True)
        with FileLock(location.path / ".add.lock", timeout=_LOCK_SECONDS):
            added = _sift(location, file, records)
            if not added.cases:
                raise InputError(f"nothing was added: {next(iter(added.refused), 'no case came')}.")
            old = read_text(file).rstrip() if file.exists() else ""
            write_text(file, (f"{old}\n" if old else "") + json_lines(added.cases))
            return added
    except OSError as error:
        raise InputError(f"{location.path} cannot be written: {error}") from None


def _sift(location: DatasetLocation, file: Path, records: Iterable[dict[str, Any]]) -> Added:
    def key(case: Case) -> str:
        # The dataset may hold, as it was typed, what is now replaced.
        asking = case.model_dump(include={"input": True, "turns": {"__all__": {"role", "content"}}})
        safe, replaced = location.scrubber.scrub(asking)
        text = asked(Case(id=case.id, **safe) if replaced else case)
        return " ".join(filter(None, [text, *case.images_by_mark()]))

    old = [entry.case for entry in entries(location.path)]
    ids, inputs = {case.id for case in old}, {key(case): case.id for case in reversed(old)}
    cases, refused, kinds, known = [], [], Counter[str](), len(inputs)
    for record in records:
        case, replaced = _unreviewed(record, location)
        if not (text := key(case)):
            refused.append("a case has no input")
        elif text in inputs:
            refused.append(f"{clip(text, 50)!r} is a duplicate of the case {inputs[text]}")
        elif case.id in ids:
            refused.append(f"the id {case.id} is a duplicate")
        else:
            ids.add(case.id)
            inputs[text] = case.id
            cases.append(case)
            kinds.update(replaced)
    names = list(inputs.values())
    notes = [
        f"The input of {names[at]} is {overlap:.0%} like that of {names[earlier]}."
        for at, earlier, overlap in near_duplicates(list(inputs))
        if at >= known
    ]
    return Added(file, cases, refused, dict(kinds), notes)


def _record(entry: Entry) -> dict[str, Any]:
    record = as_record(entry.case)
    # An id made from the raw text would let anyone test a guess at what was replaced.
    if not entry.named and record["id"].partition("-")[0] == entry.case.content_id():
        del record["id"]
    return record


def _unreviewed(record: dict[str, Any], location: DatasetLocation) -> tuple[Case, list[str]]:
    stale = ("layer", "reviewer", "reviewed_by")
    metadata = {key: value for key, value in record["metadata"].items() if key not in stale}
    safe, replaced = location.scrubber.scrub({**record, "metadata": metadata})
    if safe.get("id") != record.get("id"):
        del safe["id"]
    safe["metadata"] |= {"reviewed": False, "added": date.today().isoformat()}
    return Case(**safe), [kind for _, kind in replaced]

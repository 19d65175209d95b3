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
from calibrate.data.cases import Entry, entries
from calibrate.data.files import read_text, write_text
from calibrate.data.layers import LAYERS
from calibrate.data.writing import as_record, json_lines
from calibrate.datasets.location import DatasetLocation
from calibrate.datasets.personal import UNDETECTED
from calibrate.datasets.similar import asked, near_duplicates
from calibrate.render.display import Displayable
from calibrate.render.text import clip, count

_MOST_SHOWN = 10
_LOCK_SECONDS = 60


@dataclass(frozen=True, repr=False)
class Added(Displayable):
    """The cases as they were saved, why any other was `refused`, and what was `replaced`."""

    file: Path
    cases: list[Case]
    refused: list[str]
    replaced: dict[str, int]
    notes: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "file": str(self.file), "cases": list(map(as_record, self.cases))}

    def __repr__(self) -> str:
        replaced = ", ".join(f"{n:,} {kind.replace('_', ' ')}" for kind, n in self.replaced.items())
        return "\n".join(
            [
                f"Added {count(len(self.cases), 'unreviewed case')} to {self.file}",
                *_some(
                    [f"{clip(case.id, 40)}  {clip(case.input or '', 70)}" for case in self.cases]
                ),
                *_some([f"Refused: {reason}" for reason in self.refused]),
                *_some(self.notes),
                f"  Replaced: {replaced or 'nothing'}. Not detected: {UNDETECTED}.",
                "  Read each case before you commit it, and name yourself in metadata.reviewer.",
            ]
        )


def add_cases(
    cases: Any = None,
    *,
    trace: str | None = None,
    expected_output: str | None = None,
    layer: str = "production",
    source: str | None = None,
    patterns: Mapping[str, str] | None = None,
    path: str | Path | None = None,
    columns: Mapping[str, Any] | None = None,
    encoding: str | None = None,
    config: str | Path | None = None,
) -> Added:
    """Add a case, a list, frame or file of them, or a stored `trace`, to evals/LAYER/added.jsonl.

    Personal data of a known form, and whatever `patterns` match, is replaced first. A case whose
    input or id the dataset has is refused, and if all are, that is an error.
    """
    home = DatasetLocation.of(path, config, patterns)
    if (cases is None) == (trace is None):
        raise InputError("give one thing to add: a case (--input), a file of cases, or --trace.")
    if trace is not None:
        from calibrate.evaluation.history import History

        cases, source = History(home.project.root).trace_case(trace), source or f"trace {trace}"
    given = entries([cases] if isinstance(cases, Case | Mapping) else cases, columns, encoding)
    records = list(map(_record, given))
    if expected_output is not None and len(records) > 1:
        raise InputError(f"one expected output cannot serve {len(records):,} cases.")
    for record in records:
        metadata = record.setdefault("metadata", {})
        metadata["source"] = source or metadata.get("source") or "production"
        record |= {} if expected_output is None else {"expected_output": expected_output}
    return admit(home, layer_file(home, layer, "added"), records)


def layer_file(home: DatasetLocation, layer: str, name: str) -> Path:
    if layer not in LAYERS:
        raise unknown("layer", layer, LAYERS)
    if home.path.is_file():
        raise InputError(f"{home.path} is a file. Cases are added to a dataset's folder.")
    return home.path / layer / f"{name}.jsonl"


def admit(home: DatasetLocation, file: Path, records: Iterable[dict[str, Any]]) -> Added:
    """Append to `file` those of the records that are new to the dataset."""
    try:
        home.path.mkdir(parents=True, exist_ok=True)
        with FileLock(home.path / ".add.lock", timeout=_LOCK_SECONDS):
            added = _sift(home, file, records)
            if not added.cases:
                raise InputError(f"nothing was added: {next(iter(added.refused), 'no case came')}.")
            old = read_text(file).rstrip() if file.exists() else ""
            write_text(file, f"{old}\n" * bool(old) + json_lines(added.cases))
            return added
    except OSError as error:
        raise InputError(f"{home.path} cannot be written: {error}") from None


def _sift(home: DatasetLocation, file: Path, records: Iterable[dict[str, Any]]) -> Added:
    def key(case: Case) -> str:
        # The dataset may hold, as it was typed, what is now replaced.
        asking = case.content(("input", "turns"))
        safe, replaced = home.scrubber.scrub(asking)
        return asked(Case(id=case.id, **safe) if replaced else case)

    old = [entry.case for entry in entries(home.path)]
    ids, inputs = {case.id for case in old}, {key(case): case.id for case in reversed(old)}
    cases, refused, kinds, known = [], [], Counter[str](), len(inputs)
    for record in records:
        case, replaced = _unreviewed(record, home)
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


def _unreviewed(record: dict[str, Any], home: DatasetLocation) -> tuple[Case, list[str]]:
    stale = ("layer", "reviewer", "reviewed_by")
    metadata = {key: value for key, value in record["metadata"].items() if key not in stale}
    safe, replaced = home.scrubber.scrub({**record, "metadata": metadata})
    if safe.get("id") != record.get("id"):
        del safe["id"]
    safe["metadata"] |= {"reviewed": False, "added": date.today().isoformat()}
    return Case(**safe), [kind for _, kind in replaced]


def _some(lines: list[str]) -> list[str]:
    more = [f"and {len(lines) - _MOST_SHOWN:,} more"] * (len(lines) > _MOST_SHOWN)
    return [f"  {line}" for line in lines[:_MOST_SHOWN] + more]

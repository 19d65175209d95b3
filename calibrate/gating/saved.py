"""A gate's page in the store, so that a later report says just what the gate said."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from calibrate.calibration.case_list import Calls
from calibrate.calibration.gold import GoldSet, gold_of
from calibrate.calibration.history import stored_calibration
from calibrate.calibration.result import Calibration
from calibrate.core.identity import digest
from calibrate.core.verdict import Note, Verdict
from calibrate.gating.page import GateEvidence
from calibrate.gating.result import Excused, Gate
from calibrate.gating.view import gate_view
from calibrate.judging.status import version_of
from calibrate.metrics.identity import shown_definition, sources_of
from calibrate.project.judges import Judge
from calibrate.project.lock import Lock, Locked
from calibrate.render.view import Figure, Tone, View
from calibrate.stats.interval import Estimate
from calibrate.store.calibrations import last_gate_page, stored_reasons
from calibrate.store.database import Database, StoreError


@dataclass(frozen=True, kw_only=True)
class _Words:
    """The fields of a `View` that are text."""

    name: str
    title: str
    summary: str
    verdict: Verdict | Excused
    tone: Tone
    headline: str
    plain_lines: Sequence[str]
    edits: Mapping[str, Sequence[tuple[str, str]]]
    figures: Sequence[Figure]
    remarks: Sequence[str]


@dataclass(frozen=True)
class _Page:
    stamp: str
    words: _Words
    notes: Sequence[tuple[str, str]]
    evidence: GateEvidence
    files: Sequence[str] = ()
    """Those that the judge's own code imported or read."""


def page_record(gate: Gate, judge: Judge, gold: GoldSet, lock: Lock) -> _Page | None:
    """None after a full pass, of which the usual report says more, or one that may go stale."""
    if gate and (not gate.stopped_early or version_of(judge.metric) is None):
        return None
    view = gate_view(gate)
    words = _Words(**{field.name: getattr(view, field.name) for field in fields(_Words)})
    notes = [(note.code, str(note)) for note in view.notes]
    files = sorted(shown_definition(judge.metric).get("files") or ())
    stamp = _stamp(judge, gold, lock, view.tone, files)
    return _Page(stamp, words, notes, GateEvidence.of(gate), files)


@dataclass(frozen=True)
class SavedGate:
    run: int
    started_at: float
    result: Calibration
    page: _Page

    @classmethod
    def of(cls, judge: Judge) -> "SavedGate | None":
        """The judge's latest run, if it left a page and nothing has changed since."""
        root, gold = judge.project.root, gold_of(judge)
        with closing(Database(root)) as database:
            found = last_gate_page(database, judge.metric.name, gold.criterion)
        if found is None:
            return None
        try:
            page = TypeAdapter(_Page).validate_json(found[2])
        except ValidationError:  # another release wrote it, and the verdicts are still there
            return None
        lock = Lock.load(judge.project.lock)
        if page.stamp != _stamp(judge, gold, lock, page.words.tone, page.files):
            return None
        result = replace(stored_calibration(root, found[0]), reference=gold.reference)
        return cls(found[0], found[1], result, page)

    def view(self, history: Sequence[tuple[datetime, Estimate]]) -> View:
        page, when = self.page, datetime.fromtimestamp(self.started_at, UTC)
        source = f"This is the gate of run {self.run}, on {when:%d %b %Y at %H:%M} UTC."
        return View(
            **vars(replace(page.words, remarks=[source, *page.words.remarks])),
            notes=[Note(*note) for note in page.notes],
            sections=list(page.evidence.sections()),
            charts=lambda: page.evidence.charts(self.result, history),
            listing=lambda: page.evidence.listing(self.result),
        )


def with_reasons(calls: Calls, locked: Locked, result: Calibration, root: Path) -> Calls:
    """The lock keeps no reasons. They come from a run that said the same of the same text."""
    mark = None if locked.definition is None else digest(locked.definition)
    found = dict(calls)
    try:
        with closing(Database(root)) as database:
            judge = result.name, result.criterion, mark
            stored = stored_reasons(database, judge, locked.sampled_at, list(calls))
    except StoreError:  # recording the run will report it
        return found
    for case, rows in reversed(stored):
        now, own = result.texts.get(case.id), calls[case.id]
        same = [(call.order, call.label) for call in own] == [row[:2] for row in rows]
        if same and now is not None and now.hash() == case.hash() and any(row[2] for row in rows):
            found[case.id] = [replace(c, reason=row[2]) for c, row in zip(own, rows, strict=True)]
    return found


def _stamp(judge: Judge, gold: GoldSet, lock: Lock, tone: Tone, files: Sequence[str]) -> str:
    """All that a report reads for itself. Only a pass is tied to the model that --model named."""
    table = judge.project.judges[judge.metric.name].model_dump(mode="json")
    definition = {k: v for k, v in (judge.metric.definition() or {}).items() if k != "model"}
    version = version_of(judge.metric) if tone == "pass" else None
    people, entry = gold.reference, lock.entry(judge.metric)
    labels = people.identity, people.swap and sorted(people.swap.drawn)
    cases = [case.hash(judge.metric.reads) for case in gold.cases]
    code = [sources_of(judge.metric).hash(name) for name in files]
    return digest([table, definition, version, entry and entry.checksum, labels, cases, code])

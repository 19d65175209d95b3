"""Checking a project's dataset, and the cases and labels of its judges."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from calibrate.core.case import Case
from calibrate.core.errors import InputError
from calibrate.core.scale import Scale, canonical
from calibrate.data import names
from calibrate.data.cases import Entry, entries
from calibrate.data.labels import infer_scale, read_labels
from calibrate.data.layers import LAYERS
from calibrate.data.loading import by_criterion, label_sheet
from calibrate.data.sheet import Sheet
from calibrate.data.source import open_source
from calibrate.datasets import checks
from calibrate.datasets.checks import REMEDIES, Problem
from calibrate.datasets.location import DatasetLocation, checked_out, entries_at, revision
from calibrate.project.config import JudgeConfig
from calibrate.project.git import Revision
from calibrate.project.lock import Lock
from calibrate.render.display import Displayable
from calibrate.render.text import clip, count, note_lines

REMOVED = "removed.csv"


@dataclass(frozen=True, repr=False)
class Lint(Displayable):
    """What is wrong with a dataset. It has `passed` unless a finding is blocking."""

    cases: int
    findings: list[Problem]
    notes: list[str]

    @property
    def passed(self) -> bool:
        return not any(found.blocking for found in self.findings)

    def to_dict(self) -> dict[str, Any]:
        findings = list(map(asdict, self.findings))
        return {
            "passed": self.passed,
            "cases": self.cases,
            "findings": findings,
            "notes": self.notes,
        }

    def describe(self, show: int = 5) -> str:
        tally = Counter(found.blocking for found in self.findings)
        lines = [
            f"{'PASS' if self.passed else 'FAIL'}  {count(self.cases, 'case')}: "
            f"{count(tally[True], 'blocking finding')}, {count(tally[False], 'warning')}"
        ]
        groups: dict[tuple[bool, str], list[Problem]] = {}
        for found in self.findings:
            groups.setdefault((found.blocking, found.rule), []).append(found)
        for (blocking, rule), some in groups.items():
            lines += ["", f"{'Blocking' if blocking else 'Warning'}: {rule} ({len(some):,})"]
            for found in some[:show]:
                place = found.file if found.row is None else f"{found.file}:{found.row}"
                said = f"{clip(found.id or '', 60)} {found.message}"
                lines.append(f"  {place}  {clip(said, 300)}")
            lines += [f"  and {len(some) - show:,} more"] * (len(some) > show)
            lines.append(f"  {REMEDIES[rule]}")
        return "\n".join(lines + [""] * bool(self.notes) + note_lines(self.notes))

    def __repr__(self) -> str:
        return self.describe()


def lint_dataset(
    path: str | Path | None = None,
    *,
    labels: str | Path | None = None,
    against: str | None = None,
    strict: bool = False,
    patterns: Mapping[str, str] | None = None,
    columns: Mapping[str, Any] | None = None,
    encoding: str | None = None,
    config: str | Path | None = None,
) -> Lint:
    """Check the cases at `path`; by default evals/, and every judge's cases and labels.

    Deleted regression cases and changed text are found against the git ref `against`, by default
    HEAD. `patterns` adds kinds of personal data. With `strict`, warnings block too.
    """
    home = DatasetLocation.of(path, config, patterns)
    linter = _Linter(home, against)
    own = JudgeConfig.model_validate({"columns": dict(columns or {}), "encoding": encoding})
    found = list(linter.cases(home.path, own, optional=path is None))
    if labels is not None:
        found += linter.labels("", home.path, Path(labels), own)
    for name, judge in home.project.judges.items():
        cases = home.project.file(judge.cases) if judge.cases else None
        if cases and (path is None or cases.resolve() == home.path.resolve()):
            found += linter.cases(cases, judge, judged=True)
            found += linter.labels(
                name, cases, home.project.file(judge.labels) if judge.labels else None, judge
            )
    total = sum(map(len, linter.read.values()))
    if not (total or found):
        raise InputError(f"{home.path} holds no cases. Name the dataset, or run: calibrate init")
    rules = list(REMEDIES)
    told = [linter.redacted(one, strict) for one in dict.fromkeys(found)]
    told.sort(key=lambda one: (not one.blocking, rules.index(one.rule)))
    return Lint(total, told, list(dict.fromkeys(linter.notes)))


@dataclass
class _Linter:
    home: DatasetLocation
    against: str | None
    read: dict[Path, list[Entry]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def cases(
        self, path: Path, config: JudgeConfig, *, judged: bool = False, optional: bool = False
    ) -> Iterator[Problem]:
        """A judge's cases need labels, rather than a layer and an expected output."""
        if path.resolve() in self.read:
            return
        absent = optional and not path.exists()
        found = [] if absent else list(entries(path, config.columns, config.encoding))
        self.read[path.resolve()] = found
        yield from checks.duplicates(found, answers_expected=judged)
        for entry in found:
            yield from checks.personal_data(entry, self.home.scrubber)
            yield from () if judged else checks.provenance(entry)
        if not judged and (base := self._base(path)):
            # A case that has only moved to another file is still in the dataset.
            whole = _whole_dataset(path)
            now = found if whole == path else entries(whole, config.columns, config.encoding)
            before = self._before(base, path, config)
            by_id = {entry.case.id: entry.case for entry in now}
            yield from checks.deleted_regressions(before, by_id, _reasons(whole), base.ref)

    def labels(
        self, judge: str, path: Path, labels: Path | None, config: JudgeConfig
    ) -> Iterator[Problem]:
        cases = {entry.case.id: entry.case for entry in self.read[path.resolve()]}
        try:
            sheet = _sheet(labels or path, config, cases)
        except InputError as error:
            if labels is not None:
                raise
            self.notes.append(f"The labels of {judge} were not checked: {error}")
            return
        yield from checks.unknown_ids(sheet, cases)
        suspects = self._suspects(judge, path, labels or path, config, sheet, cases)
        yield from checks.stale_labels(sheet, cases, suspects)
        good = None if config.pass_label is None else str(config.pass_label)
        for criterion, part in by_criterion(sheet, config.criterion).items():
            with suppress(InputError):  # a scale that only the metric knows is checked by a run
                scale = Scale.parse(config.scale, good) if config.scale else infer_scale(part, good)
                yield from checks.rare_class(read_labels(part, scale), sheet.source, criterion)

    def redacted(self, found: Problem, strict: bool) -> Problem:
        """An id may itself be an address."""
        case_id, message = self.home.scrubber.scrub([found.id, found.message])[0]
        return replace(found, id=case_id, message=message, blocking=found.blocking or strict)

    def _base(self, path: Path) -> Revision | None:
        try:
            return revision(self.against or "HEAD", path)
        except InputError:
            if self.against:
                raise
        self.notes.append("With no git commit to compare with, deleted cases were not looked for.")
        return None

    def _before(self, at: Revision, path: Path, config: JudgeConfig) -> list[Entry]:
        try:
            return entries_at(at, path, config.columns, config.encoding)
        except InputError as error:
            if self.against and at.ref == self.against:
                raise
            # The commit that mends a broken file must get past pre-commit.
            self.notes.append(f"Not compared with {at.ref}: {error}")
            return []

    def _suspects(
        self,
        judge: str,
        path: Path,
        labels: Path,
        config: JudgeConfig,
        sheet: Sheet,
        cases: dict[str, Case],
    ) -> dict[str, tuple[str, bool]]:
        """Cases whose text has changed while, as far as can be told, their labels have not."""
        suspects = {}
        if locked := Lock.load(self.home.project.lock).judges.get(judge):
            for case_id, line in locked.cases.items():
                if case_id in cases and cases[case_id].hash(locked.reads) != line["hash"]:
                    suspects[case_id] = (f"{judge} was accepted", False)
        base = self._base(labels)
        olds = (base.last_change(labels), base) if base else ()
        for old in {one.commit: one for one in olds if one}.values():
            before = {entry.case.id: entry.case for entry in self._before(old, path, config)}
            edited = [i for i in before.keys() & cases if before[i].content() != cases[i].content()]
            with suppress(InputError), checked_out(old, labels) as copy:
                if edited and copy:
                    was, now = _said(_sheet(copy, config, before)), _said(sheet)
                    for case_id in edited:
                        suspects.pop(case_id, None)
                        if was.get(case_id, set()) & now.get(case_id, set()):
                            suspects[case_id] = (f"{old.ref}, and its label has not", True)
        return suspects


def _sheet(labels: Path, config: JudgeConfig, cases: dict[str, Case]) -> Sheet:
    return label_sheet(labels, config.columns, config.encoding, list(cases), list(cases.values()))


def _said(sheet: Sheet) -> dict[str, set[tuple[str, ...]]]:
    said: dict[str, set[tuple[str, ...]]] = {}
    label = sheet.label.map(canonical)
    for at in np.flatnonzero(~label.equals("")).tolist():
        said.setdefault(sheet.case[at], set()).add(
            (sheet.rater[at], sheet.criterion[at], label[at])
        )
    return said


def _whole_dataset(path: Path) -> Path:
    """The folder that holds the layers, where `path` is only a part of it."""
    return next((one.parent for one in (path, path.parent) if one.name in LAYERS), path)


def _reasons(dataset: Path) -> dict[str, str]:
    """Why each regression case was removed."""
    file = (dataset.parent if dataset.is_file() else dataset) / REMOVED
    if not file.exists():
        return {}
    source = open_source(file, REMOVED)
    case_id, reason = (names.find(names.ROLES[part], [*source.first]) for part in ("id", "reason"))
    if case_id is None or reason is None:
        raise InputError(f"{file} needs the header: id,reason")
    return {record[case_id]: record[reason] for _, record in source.records}

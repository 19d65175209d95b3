"""Checking a project's dataset, and the cases and labels of its judges."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from calibrate.core.case import Case
from calibrate.core.errors import InputError
from calibrate.core.inputs import ColumnNames, FilePath
from calibrate.core.scale import Scale, canonical
from calibrate.core.verdict import Note, Verdict
from calibrate.data import names
from calibrate.data.cases import LAYERS, Entry, entries
from calibrate.data.labels import infer_scale, read_labels
from calibrate.data.loading import by_criterion, label_sheet
from calibrate.data.sheet import Sheet
from calibrate.data.table import open_source
from calibrate.datasets import checks
from calibrate.datasets.checks import REMEDIES, Problem
from calibrate.datasets.location import DatasetLocation, checked_out, entries_at, revision
from calibrate.project.config import JudgeConfig
from calibrate.project.criteria import judge_named
from calibrate.project.git import Revision
from calibrate.project.lock import Lock
from calibrate.render.display import Checked

REMOVED = "removed.csv"


@dataclass(frozen=True, repr=False)
class Lint(Checked):
    """What is wrong with a dataset. It has `passed` unless a finding is blocking."""

    cases: int
    findings: list[Problem]
    notes: list[Note]

    @property
    def passed(self) -> bool:
        return not any(found.blocking for found in self.findings)

    @property
    def verdict(self) -> Verdict:
        return Verdict.PASS if self.passed else Verdict.FAIL


def lint_dataset(
    path: FilePath | None = None,
    *,
    labels: FilePath | None = None,
    against: str | None = None,
    strict: bool = False,
    patterns: Mapping[str, str] | None = None,
    columns: ColumnNames | None = None,
    encoding: str | None = None,
    config: FilePath | None = None,
) -> Lint:
    """Check a dataset for duplicates, personal data, deleted regressions and stale labels.

    Args:
        path: A folder or file of cases. By default evals/, and every judge's cases and labels.
        labels: A file of labels for those cases.
        against: The git ref since which to look for deletions and edits. By default, HEAD.
        strict: Let warnings block too.
        patterns: More kinds of personal data, each a name and a regular expression.
        columns: The names of columns that are not recognised.
        encoding: The files' text encoding, if it is unusual.
        config: The calibrate.toml to read. By default, the nearest one, if there is any.

    Example:
        >>> lint_dataset(against="origin/main").check()  # doctest: +SKIP
    """
    location = DatasetLocation.of(path, config, patterns)
    linter = _Linter(location, against)
    own = JudgeConfig.model_validate({"columns": dict(columns or {}), "encoding": encoding})
    found = list(linter.cases(location.path, own, optional=path is None))
    if labels is not None:
        found += linter.labels("", location.path, Path(labels), own)
    for name, judge in location.project.judges.items():
        cases = location.project.file(judge.cases) if judge.cases else None
        if cases and (path is None or cases.resolve() == location.path.resolve()):
            found += linter.cases(cases, judge, judged=True)
            given = location.project.file(judge.labels) if judge.labels else None
            found += linter.labels(name, cases, given, judge)
    total = sum(map(len, linter.read.values()))
    if not (total or found):
        raise InputError(
            f"{location.path} holds no cases. Name the dataset, or run: calibrate init"
        )
    rules = list(REMEDIES)
    told = [linter.redacted(one, strict) for one in dict.fromkeys(found)]
    told.sort(key=lambda one: (not one.blocking, rules.index(one.rule)))
    return Lint(total, told, list(dict.fromkeys(linter.notes)))


@dataclass
class _Linter:
    location: DatasetLocation
    against: str | None
    read: dict[Path, list[Entry]] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)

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
            yield from checks.personal_data(entry, self.location.scrubber)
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
            self.notes.append(Note("unread", f"The labels of {judge} were not checked: {error}"))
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
        case_id, message = self.location.scrubber.scrub([found.id, found.message])[0]
        return replace(found, id=case_id, message=message, blocking=found.blocking or strict)

    def _base(self, path: Path) -> Revision | None:
        try:
            return revision(self.against or "HEAD", path)
        except InputError:
            if self.against:
                raise
        text = "With no git commit to compare with, deleted cases were not looked for."
        self.notes.append(Note("no_commit", text))
        return None

    def _before(self, at: Revision, path: Path, config: JudgeConfig) -> list[Entry]:
        try:
            return entries_at(at, path, config.columns, config.encoding)
        except InputError as error:
            if self.against and at.ref == self.against:
                raise
            # The commit that mends a broken file must get past pre-commit.
            self.notes.append(Note("unread", f"Not compared with {at.ref}: {error}"))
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
        project = self.location.project
        entries = Lock.load(project.lock).judges.items()
        for locked in (one for key, one in entries if judge_named(project, key) == judge):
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
    known = list(cases), list(cases.values())
    return label_sheet(labels, config.columns, config.encoding, *known, config.criterion)


def _said(sheet: Sheet) -> dict[str, set[tuple[str, ...]]]:
    said: dict[str, set[tuple[str, ...]]] = {}
    label = sheet.label.map(canonical)
    for at in np.flatnonzero(~label.equals("")).tolist():
        rating = sheet.rater[at], sheet.criterion[at], label[at]
        said.setdefault(sheet.case[at], set()).add(rating)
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

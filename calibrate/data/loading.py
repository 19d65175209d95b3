"""From whatever the user has to sheets of labels and verdicts, and the criteria that they share."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np

from calibrate.core.column import Column, Numbered
from calibrate.core.errors import InputError, listing, unknown
from calibrate.core.inputs import ColumnNames, names_for
from calibrate.data import names
from calibrate.data.cells import cell_text
from calibrate.data.columns import NONE, ROW
from calibrate.data.files import as_path, shared_name
from calibrate.data.importers import Export, label_studio, read_export
from calibrate.data.layout import Layout
from calibrate.data.sheet import Sheet, aligned
from calibrate.data.table import open_source, table_of, text_column

if TYPE_CHECKING:
    from calibrate.core.case import Case


def label_sheet(
    labels: Any,
    columns: ColumnNames,
    encoding: str | None,
    ids: Sequence[str] | None = None,
    cases: Sequence["Case"] = (),
    criterion: str | None = None,
) -> Sheet:
    """Labels from a table or a dict by id, or from a list whose entries belong to `ids`.

    A table that has none of the ids of `cases` is joined to them by its text.
    """
    if is_table(labels):
        return _with_ids(open_table(labels, "labels", columns, encoding, criterion).labels(), cases)
    return bare_sheet(labels, "labels", by_judge=False, ids=ids)


def both_sheets(
    labels: Any,
    verdicts: Any,
    columns: ColumnNames,
    encoding: str | None,
    cases: Sequence["Case"],
    criterion: str | None = None,
) -> tuple[Sheet, Sheet]:
    """Labels and verdicts from two sources, or from one that has them side by side."""
    if verdicts is None or (as_path(verdicts) and as_path(verdicts) == as_path(labels)):
        if not (is_table(labels) or (columns and isinstance(labels, Mapping))):
            raise InputError("give the judge's verdicts too, or one table that holds both.")
        table = open_table(labels, "labels", columns, encoding, criterion)
        _check_names([table], columns, cases)
        humans, judges = table.side_by_side()
        return _with_ids(humans, cases), _with_ids(judges, cases)
    labels, verdicts = by_index(labels, verdicts)
    listed = [not (is_table(side) or isinstance(side, Mapping)) for side in (labels, verdicts)]
    if listed[0] != listed[1] and not cases:
        raise InputError(
            "one side has ids and the other is a bare list. Give both as lists, or both with ids."
        )
    ids = [case.id for case in cases] or None
    ours, theirs = (
        open_table(side, name, columns, encoding) if is_table(side) else None
        for side, name in ((labels, "labels"), (verdicts, "verdicts"))
    )
    _check_names([table for table in (ours, theirs) if table], columns, cases)
    wanted = [criterion] if criterion else []
    if isinstance(ours, Layout):
        ours = replace(ours, wanted=wanted or (theirs.criteria() if theirs else []))
    humans = ours.labels() if ours else bare_sheet(labels, "labels", by_judge=False, ids=ids)
    humans = _with_ids(humans, cases)
    if isinstance(theirs, Layout):
        theirs = replace(theirs, wanted=wanted or [*humans.criterion.values, *humans.header.values])
    if theirs:
        beside = ours.table.columns if isinstance(ours, Layout) else ()
        judges = theirs.verdicts([label for label in humans.label.values[:1000] if label], beside)
    else:
        judges = bare_sheet(verdicts, "verdicts", by_judge=True, ids=ids or humans.case.values)
    return aligned(humans, _with_ids(judges, cases))


def _check_names(
    tables: list[Layout | Export], given: ColumnNames, cases: Sequence["Case"]
) -> None:
    """A name that no file has must not give way to a usual one."""
    found = [table.table for table in tables if isinstance(table, Layout)]
    if cases or len(found) < len(tables):  # the name may be of the cases' fields
        return
    for part, name in ((key, one) for key in given for one in names_for(given, key)):
        if found and name not in (ROW, NONE) and not any(one.named(name) for one in found):
            table = found[-1 if part == "verdict" else 0]
            raise unknown("column", name, [*table.columns, *table.paths], table.source)


def by_criterion(sheet: Sheet, wanted: str | None) -> dict[str, Sheet]:
    """The sheet's rows for each criterion, or for the one wanted. No criterion is ``""``."""
    if wanted is not None:
        sheet = _columns_as_criteria(sheet, [wanted], least=1)
    spelled: dict[str, str] = {}
    parts = sheet.split(sheet.criterion.map(lambda c: spelled.setdefault(names.key(c), c)))
    if wanted is None or list(parts) == [""]:
        return parts
    if (name := spelled.get(names.key(wanted))) not in parts:
        raise unknown("criterion", wanted, parts, sheet.source)
    return {name: parts[name]}


def matched(labels: Sheet, verdicts: Sheet, wanted: str | None) -> list[tuple[str, Sheet, Sheet]]:
    """(criterion, labels, verdicts) for each criterion that both sheets have."""
    judged = [*verdicts.criterion.values, *verdicts.rater.values]
    labels = _columns_as_criteria(labels, [*judged, wanted or ""])
    if len(labels.criterion.values) > 1:
        verdicts = _judges_as_criteria(verdicts, labels.criterion.values)
    ours, theirs = by_criterion(labels, wanted), by_criterion(verdicts, wanted)
    if "" in (*ours, *theirs) and len(ours) == len(theirs) == 1:
        (one,), (other,) = ours, theirs
        return [(one or other or wanted or "", ours[one], theirs[other])]
    by_key = {names.key(name): sheet for name, sheet in theirs.items()}
    pairs = [(c, part, by_key[names.key(c)]) for c, part in ours.items() if names.key(c) in by_key]
    if not pairs:
        raise InputError(
            f"the labels in {labels.source} have the criteria "
            f"{listing(filter(None, ours)) or '(none)'}, and the verdicts in {verdicts.source} "
            f"have {listing(filter(None, theirs)) or '(none)'}. Pick one with "
            "--criterion, or name the columns with --column label=NAME --column verdict=NAME."
        )
    both = {names.key(name) for name, _, _ in pairs}
    if lone := [name or "(none)" for name in (*ours, *theirs) if names.key(name) not in both]:
        note = f"Only one side has the criteria {listing(lone)}, so they are not compared."
        return [(name, part.noting(note), other) for name, part, other in pairs]
    return pairs


def groups_in(sheet: Sheet) -> dict[str, str]:
    """Each case's group, from a sheet that has such a column."""
    rows = (~sheet.group.equals("")).nonzero()[0].tolist()
    return {sheet.case[row]: sheet.group[row] for row in rows}


def column_notes(sheet: Sheet, what: str) -> list[str]:
    """How the source was read, where that was a matter of judgement."""
    headers = [header for header in sheet.header.counts() if header]
    if not headers or [header.casefold() for header in headers] in (["label"], ["verdict"]):
        return list(sheet.notes)
    each = ", one for each annotator" if what == "labels" and len(headers) > 1 else ""
    read = f"Read {what} from the column{'s' if len(headers) > 1 else ''} {listing(headers)}{each}."
    return [read, *sheet.notes]


def what_was_read(labels: Sheet, verdicts: Sheet) -> str:
    """One line on the columns behind a result. Lists and dicts have none."""
    if not (labels.read or verdicts.read):
        return ""
    cases = np.count_nonzero(np.bincount(labels.case.codes))
    parts: dict[str, list[str]] = {}
    for sheet in (labels, verdicts):
        parts.setdefault(sheet.source, []).extend(sheet.read)
    named = ((shared_name(source), dict.fromkeys(read)) for source, read in parts.items() if read)
    said = (f"{name} ({', '.join(read)})" for name, read in named)
    return f"Read {cases:,} case{'' if cases == 1 else 's'} from {' and '.join(said)}."


class Texts(Mapping[str, "Case"]):
    """The cases' text as sheets hold it. A case is made only when it is to be shown."""

    def __init__(self, *sheets: Sheet) -> None:
        self._sheets = [sheet for sheet in sheets if any(sheet.input.values)]

    @cached_property
    def _rows(self) -> dict[str, int]:
        case = self._sheets[0].case if self._sheets else Column.of([])
        codes, rows = np.unique(case.codes, return_index=True)
        return dict(zip(map(case.values.__getitem__, codes.tolist()), rows.tolist(), strict=True))

    def cells(self, case_id: str) -> tuple[str, str]:
        """A case's input and output."""
        row = self._rows[case_id]
        return self._sheets[0].input[row], self._sheets[0].output[row]

    def __contains__(self, case_id: object) -> bool:
        return case_id in self._rows

    def __getitem__(self, case_id: str) -> "Case":
        given, output = self.cells(case_id)
        from calibrate.core.case import Case

        return Case(id=case_id, input=given, actual_output=output or None)

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)


def open_table(
    given: Any, name: str, columns: ColumnNames, encoding: str | None, criterion: str | None = None
) -> Layout | Export:
    """What gives the `labels()` and `verdicts()` of a table, or of another tool's export."""
    source, criteria = open_source(given, name, encoding), [criterion] if criterion else []
    if label_studio.is_flat(source.first):
        table = label_studio.unwrapped(table_of(source))
        columns = {**label_studio.flat_columns(table), **columns}
        return Layout(table, columns, "own" if "id" in columns else "borrowed", criteria)
    export = read_export(source, columns)
    return export or Layout(table_of(source, columns), columns, wanted=criteria)


def _with_ids(sheet: Sheet, cases: Sequence["Case"]) -> Sheet:
    """The sheet with the ids of `cases`, found by their text if it has none of those."""
    if not cases or not any(sheet.input.values):
        return sheet
    texts = {
        "case": Column.of(case.id for case in cases),
        "input": text_column([case.input for case in cases]),
        "output": text_column([case.actual_output for case in cases]),
    }
    return aligned(Sheet.of("the cases", np.arange(1, len(cases) + 1), **texts), sheet)[1]


def _columns_as_criteria(labels: Sheet, criteria: Collection[str], least: int = 2) -> Sheet:
    """Columns are criteria, and not annotators, if one has a criterion's name."""
    topics = labels.header.map(names.topic)
    named = all(topics.values) and any(_criterion_in(name, topics.values) for name in criteria)
    if any(labels.criterion.values) or len(topics.values) < least or not named:
        return labels
    rater = labels.header.map(names.whose) if len(topics.values) > 1 else labels.rater
    return replace(labels, criterion=topics, rater=rater)


def _judges_as_criteria(verdicts: Sheet, criteria: Collection[str]) -> Sheet:
    """A judge such as `Faithfulness` or `judge_tone` is for the criterion of that name."""
    found = {judge: _criterion_in(judge, criteria) for judge in verdicts.rater.values}
    if any(verdicts.criterion.values) or not any(found.values()):
        return verdicts
    return replace(verdicts, criterion=verdicts.rater.map(lambda judge: found[judge] or judge))


def _criterion_in(name: str, criteria: Collection[str]) -> str:
    """The criterion that a judge or a column is named for."""
    own = (names.key(name), names.key(names.topic(name)))
    found = [one for one in criteria if names.key(one) in own or names.is_about(name, one)]
    return max(found, key=len, default="")


def is_table(source: Any) -> bool:
    """Whether `source` has named columns, rather than being bare ratings."""
    if as_path(source) is not None or hasattr(source, "columns"):
        return True
    if isinstance(source, Mapping):
        return any(names.is_usual(str(k)) and np.ndim(v) == 1 for k, v in source.items())
    return isinstance(source, Sequence) and bool(source) and isinstance(source[0], Mapping)


def by_index(first: Any, second: Any) -> tuple[Any, Any]:
    """Two pandas series whose indexes differ as dicts, so that they are joined by id."""
    if not all(hasattr(getattr(side, "index", None), "equals") for side in (first, second)):
        return first, second
    if is_table(first) or is_table(second) or first.index.equals(second.index):
        return first, second
    if not (first.index.is_unique and second.index.is_unique):
        raise InputError("the two series have different indexes, and one repeats an id.")
    return first.to_dict(), second.to_dict()


def bare_sheet(source: Any, name: str, *, by_judge: bool, ids: Sequence[str] | None) -> Sheet:
    """One entry a case: a label, or a list with one for each annotator or repeat.

    A dict's keys are the ids. A list's entries belong to `ids` in order, or are numbered from 0.
    """
    if isinstance(source, Mapping):
        case, entries = text_column(list(source)), list(source.values())
    elif isinstance(entries := source.tolist() if hasattr(source, "tolist") else source, Iterable):
        entries = entries if isinstance(entries, list) else list(entries)
        case = Column(np.arange(len(entries)), ids or Numbered(range(len(entries))))
    else:
        raise InputError(f"{name}: expected a list, a frame or a path: {source!r:.60}")
    if len(case.values) != len(entries) and not isinstance(source, Mapping):
        raise InputError(
            f"{len(entries):,} {name} for {len(case.values):,} cases. Lists are joined by "
            "position, so put None where one is missing, or give dicts by id."
        )
    if not entries:
        raise InputError(f"there are no {name}.")
    row, slot, slots = np.arange(1, len(entries) + 1), np.zeros(len(entries), np.intp), range(1)
    if (label := _few_values(entries)) is None:
        each = [one if isinstance(one, list | tuple | np.ndarray) else [one] for one in entries]
        row, slots = np.repeat(row, list(map(len, each))), range(max(1, *map(len, each)))
        slot = np.array([at for entry in each for at in range(len(entry))], np.intp)
        case, label = case.take(row - 1), text_column([one for entry in each for one in entry])
    if by_judge:
        own = {"rater": Column.constant("judge", len(row)), "repeat": Column(slot, Numbered(slots))}
    else:
        own = {"rater": Column(slot, [f"a{i + 1}" for i in slots] if len(slots) > 1 else ["human"])}
    return Sheet.of(name, row, case=case, label=label, **own)


def _few_values(entries: list[Any]) -> Column | None:
    """Single labels as text, found in one pass over them."""
    numbers: dict[Any, int] = defaultdict(count().__next__)
    try:
        codes = np.frombuffer(bytearray(map(numbers.__getitem__, entries)), np.uint8)
    except (TypeError, ValueError):  # an entry is itself a list, or there are over 256 values
        return None
    several = any(isinstance(value, tuple) for value in numbers)
    return None if several else Column(codes.astype(np.intp), list(numbers)).map(cell_text)

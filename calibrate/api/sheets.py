"""From whatever the user has to sheets of labels and verdicts, and the criteria that they share."""

from collections.abc import Mapping, Sequence
from typing import Any

from calibrate.core.errors import InputError, listing, unknown
from calibrate.core.scale import canonical
from calibrate.data.layout import Layout, Overrides
from calibrate.data.lists import bare_sheet, by_index, is_table
from calibrate.data.sheet import Sheet
from calibrate.data.table import read_table


def label_sheet(
    labels: Any, columns: Overrides, encoding: str | None, ids: Sequence[str] | None = None
) -> Sheet:
    """Labels from a table or a dict by id, or from a list whose entries belong to `ids`."""
    if is_table(labels):
        return Layout(read_table(labels, "labels", encoding), columns).labels()
    return bare_sheet(labels, "labels", by_judge=False, ids=ids)


def both_sheets(
    labels: Any, verdicts: Any, columns: Overrides, encoding: str | None, ids: Sequence[str] | None
) -> tuple[Sheet, Sheet]:
    """Labels and verdicts from two sources, or from one that has them side by side."""
    if verdicts is None:
        if not is_table(labels):
            raise InputError("give the judge's verdicts too, or one table that holds both.")
        return Layout(read_table(labels, "labels", encoding), columns).side_by_side()
    labels, verdicts = by_index(labels, verdicts)
    listed = [not (is_table(side) or isinstance(side, Mapping)) for side in (labels, verdicts)]
    if listed[0] != listed[1] and ids is None:
        raise InputError(
            "one side has ids and the other is a bare list. Give both as lists, or both with ids."
        )
    humans = label_sheet(labels, columns, encoding, ids)
    if not is_table(verdicts):
        return humans, bare_sheet(
            verdicts, "verdicts", by_judge=True, ids=ids or humans.case.values
        )
    layout = Layout(read_table(verdicts, "verdicts", encoding), columns)
    return humans, layout.verdicts({canonical(label) for label in humans.label.values[:1000]})


def by_criterion(sheet: Sheet, wanted: str | None) -> dict[str, Sheet]:
    """The sheet's rows for each criterion, or for the one wanted. No criterion is ``""``."""
    spelled: dict[str, str] = {}
    parts = sheet.split(sheet.criterion.map(lambda c: spelled.setdefault(c.casefold(), c)))
    if wanted is None or list(parts) == [""]:
        return parts
    if wanted.casefold() not in spelled:
        raise unknown("criterion", wanted, parts, sheet.source)
    return {spelled[wanted.casefold()]: parts[spelled[wanted.casefold()]]}


def matched(labels: Sheet, verdicts: Sheet, wanted: str | None) -> list[tuple[str, Sheet, Sheet]]:
    """(criterion, labels, verdicts) for each criterion that both sheets have."""
    ours, theirs = by_criterion(labels, wanted), by_criterion(verdicts, wanted)
    if "" in (*ours, *theirs) and len(ours) == len(theirs) == 1:
        (one,), (other,) = ours, theirs
        return [(one or other or wanted or "", ours[one], theirs[other])]
    judged = {name.casefold(): sheet for name, sheet in theirs.items()}
    pairs = [
        (c, sheet, judged[c.casefold()]) for c, sheet in ours.items() if c.casefold() in judged
    ]
    if not pairs:
        raise InputError(
            f"{labels.source} has the criteria {listing(filter(None, ours)) or '(none)'}, and "
            f"{verdicts.source} has {listing(filter(None, theirs)) or '(none)'}. Pick one with "
            "--criterion, or name them alike."
        )
    return pairs


def groups_in(sheet: Sheet) -> dict[str, str]:
    """Each case's group, from a sheet that has such a column."""
    rows = (~sheet.group.equals("")).nonzero()[0].tolist()
    return {sheet.case[row]: sheet.group[row] for row in rows}


def column_notes(sheet: Sheet, what: str) -> list[str]:
    """Which columns were read, where that was a matter of judgement."""
    headers = [header for header in sheet.header.counts() if header]
    if not headers or [header.casefold() for header in headers] in (["label"], ["verdict"]):
        return []
    return [f"Read {what} from the column{'s' * (len(headers) > 1)} {listing(headers)}."]

"""Verdicts on cases that have no label: a pool to sample from, or traffic to estimate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from calibrate.calibration.result import Calibration
from calibrate.core.errors import InputError, listing, unknown
from calibrate.core.inputs import CasesLike, ColumnNames, RatingsLike
from calibrate.core.ratings import Ratings
from calibrate.core.scale import Scale, number
from calibrate.data.cells import cell_text
from calibrate.data.labels import infer_scale
from calibrate.data.loading import Texts, bare_sheet, by_criterion, groups_in, is_table, open_table
from calibrate.data.sheet import Sheet
from calibrate.data.verdicts import VerdictReader

Metadata = Mapping[str, Mapping[str, Any]]
"""By case id."""


@dataclass(frozen=True)
class Pool:
    """One judge's verdicts, and the groups of the cases that they are on."""

    verdicts: Ratings
    groups: dict[str, str]
    doubts: Sequence[str] = ()
    about: Metadata = field(default_factory=dict)
    models: Sequence[str] = ()
    """The models that answered, for a live judge. Recorded verdicts may each name their own."""

    def with_cases(
        self, cases: CasesLike, columns: ColumnNames | None, encoding: str | None
    ) -> "Pool":
        """With the metadata and the groups of these cases."""
        from calibrate.data.cases import entries

        # A file of verdicts may serve, and it lists a case once for each judge and repeat.
        about = {
            one.case.id: one.case.metadata for one in entries(cases, columns, encoding, bare=True)
        }
        groups = {name: cell_text(own["group"]) for name, own in about.items() if "group" in own}
        return replace(self, about=about, groups=self.groups | groups)

    def only(self, ids: set[str]) -> "Pool":
        return replace(
            self, verdicts=self.verdicts.take(self.verdicts.case.where(ids.__contains__))
        )


def own_pool(result: Calibration) -> Pool:
    """All the cases that a result's judge has judged, with a label or without."""
    models = sorted(
        {n for some in result.usage.models.values() for n in some} if result.usage else ()
    )
    about = metadata_in(result.texts)
    return Pool(result.verdicts, dict(result.reference.groups), about=about, models=models)


def models_by_case(verdicts: Ratings) -> dict[str, frozenset[str]]:
    """The models that a file of verdicts names for each case."""
    found: dict[str, frozenset[str]] = {}
    for case, model in zip(verdicts.case, verdicts.model or (), strict=False):
        if model:
            found[case] = found.get(case, frozenset()) | {model}
    return found


def metadata_in(texts: Mapping[str, Any]) -> Metadata:
    if isinstance(texts, Texts):  # made from the sheets' cells, and so without any
        return {}
    return {case.id: case.metadata for case in texts.values() if case.metadata}


def read_pool(
    source: RatingsLike,
    *,
    judge: Sequence[str] = (),
    criterion: str | None = None,
    scale: str | Scale | None = None,
    pass_label: str | None = None,
    threshold: float | None = None,
    columns: ColumnNames | None = None,
    encoding: str | None = None,
) -> Pool:
    """Recorded verdicts, with no labels to read them beside."""
    on = None if scale is None else Scale.parse(scale, pass_label)
    if is_table(source):
        table = open_table(source, "verdicts", columns or {}, encoding)
        sheet = table.verdicts(on.levels if on else ())
    else:
        sheet = bare_sheet(source, "verdicts", by_judge=True, ids=None)
    criteria = by_criterion(sheet, criterion)
    if len(criteria) > 1:
        raise InputError(f"{sheet.source} has the criteria {listing(criteria)}. Use --criterion.")
    (sheet,) = criteria.values()
    by_judge = sheet.split(sheet.rater)
    for name in set(judge) - set(by_judge) if list(by_judge) != ["judge"] else ():
        raise unknown("judge", name, by_judge, sheet.source)
    names = [name for name in by_judge if name in judge] or list(by_judge)
    if len(names) > 1:
        raise InputError(f"{sheet.source} has the judges {listing(names)}. Pick one with --judge.")
    sheet = by_judge[names[0]]
    on = on or _scale(sheet, pass_label, threshold)
    return Pool(VerdictReader(on, scale is None, threshold).read(sheet), groups_in(sheet))


def pool_beside(
    result: Calibration,
    source: RatingsLike,
    threshold: float | None,
    columns: ColumnNames | None,
    encoding: str | None,
    cases: CasesLike | None = None,
) -> Pool:
    """More verdicts of a result's judge, read as its own were, and by default on its cases."""
    pool = read_pool(
        source,
        judge=[result.name],
        criterion=result.criterion,
        scale=result.scale,
        threshold=result.verdicts.threshold if threshold is None else threshold,
        columns=columns,
        encoding=encoding,
    )
    if cases is not None:
        return pool.with_cases(cases, columns, encoding)
    if not (is_table(source) or isinstance(source, Mapping)):  # a bare list has no ids of its own
        return pool
    own = own_pool(result)
    return replace(pool, groups=own.groups | pool.groups, about=own.about)


def _scale(sheet: Sheet, pass_label: str | None, threshold: float | None) -> Scale:
    """Scores from 0 to 1, or with a threshold, are cut into pass and fail."""
    numbers = [number(label) for label in sheet.label.counts() if label]
    if threshold is not None or (numbers and all(n is not None and 0 <= n <= 1 for n in numbers)):
        return Scale.binary(pass_label)
    return infer_scale(sheet, pass_label)

"""Agreement between people's labels and verdicts that are already recorded."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from calibrate.calibration.human_labels import HumanLabels, Weights
from calibrate.calibration.result import Calibration, Calibrations
from calibrate.core.errors import InputError, listing, unknown
from calibrate.core.scale import Scale
from calibrate.data.labels import infer_scale, read_labels
from calibrate.data.layout import Overrides
from calibrate.data.loading import Texts, both_sheets, column_notes, groups_in, matched
from calibrate.data.sheet import Sheet
from calibrate.data.verdicts import MismatchError, VerdictReader
from calibrate.data.weights import sampled_in
from calibrate.render.text import count


def agree(
    labels: Any,
    verdicts: Any = None,
    *,
    judge: str | Sequence[str] = (),
    criterion: str | None = None,
    scale: str | Scale | None = None,
    cases: Any = None,
    weights: Weights | None = None,
    consensus: Literal["majority"] | None = None,
    pass_label: str | None = None,
    threshold: float | None = None,
    columns: Overrides | None = None,
    encoding: str | None = None,
) -> Calibrations:
    """Compare recorded verdicts with people's labels. No model is called.

    Each side is a path, a frame, a dict by case id, or a list or array; an entry may itself be
    a list, of annotators or of repeats. Without `verdicts`, `labels` is one table with both.
    Tables and dicts are joined by id, and lists by position. Every judge and criterion is
    reported unless `judge` or `criterion` picks some. Without `scale`, it is inferred from the
    labels. `cases` adds their text, and their `metadata.group` to the intervals. `threshold`
    (0.5) cuts continuous scores into pass and fail.

    >>> agree(["pass", "fail", "pass", "fail"], ["pass", "fail", "fail", "fail"]).kappa.value
    0.5
    """
    columns, groups = columns or {}, {}
    texts: Mapping[str, Any] = {}
    if cases is not None:
        from calibrate.data.cases import read_cases

        case_set = read_cases(cases, columns, encoding)
        texts, groups = {case.id: case for case in case_set.cases}, case_set.groups()
    humans, judges = both_sheets(labels, verdicts, columns, encoding, list(texts.values()))
    if texts and not humans.case.where(texts.__contains__).any():
        raise InputError(
            f"no id in {humans.source} ({listing(humans.case.values, 3)}) is that of a case "
            f"({listing(texts, 3)})."
        )
    if texts and (strays := [name for name in humans.case.counts() if name not in texts]):
        humans = humans.noting(
            f"No case matches {count(len(strays), 'labelled id')}: {listing(strays, 3)}."
        )
    texts = texts or Texts(humans, judges)
    groups = {**groups_in(judges), **groups_in(humans), **groups}
    if wanted := [judge] if isinstance(judge, str) else list(judge):
        for name in set(wanted) - set(judges.rater.values):
            raise unknown("judge", name, judges.rater.values, judges.source)
        judges = judges.take(judges.rater.where(wanted.__contains__))

    results: list[Calibration] = []
    for name, ours, theirs in matched(humans, judges, criterion):
        on = infer_scale(ours, pass_label) if scale is None else Scale.parse(scale, pass_label)
        ratings = read_labels(ours, on)
        human_labels = HumanLabels(ratings, weights, consensus, groups, sampled_in(ours, ratings))
        notes = [*dict.fromkeys(column_notes(ours, "labels") + column_notes(theirs, "verdicts"))]
        shared = {"criterion": name or None, "texts": texts, "human_labels": human_labels}
        said = [*notes, *_scale_note(on)] if scale is None else notes
        reader = VerdictReader(on, inferred=scale is None, threshold=threshold)
        results += _compare(theirs, reader, human_labels, {**shared, "notes": said})
    if all(result.mismatch for result in results):
        raise InputError("\n".join(dict.fromkeys(str(result.mismatch) for result in results[:5])))
    if threshold is not None and all(result.scale.kind != "binary" for result in results):
        raise InputError(
            f"a threshold cuts scores into pass and fail, but these labels are {results[0].scale}."
        )
    return Calibrations(results)


def _compare(
    verdicts: Sheet, reader: VerdictReader, human_labels: HumanLabels, shared: dict[str, Any]
) -> Iterator[Calibration]:
    for name, sheet in verdicts.split(verdicts.rater).items():
        try:
            ratings, mismatch = reader.read(sheet), None
        except MismatchError as error:
            ratings, mismatch = reader.unread(sheet), str(error)
        if not (human_labels.locate(sheet.case) >= 0).any():
            mismatch = (
                f"{name} and the labels share no case id: {sheet.source} has "
                f"{listing(sheet.case.counts(), 3)}, and the labels {listing(human_labels.ids, 3)}."
            )
        yield Calibration(name=name, verdicts=ratings, mismatch=mismatch, **shared)


def _scale_note(scale: Scale) -> list[str]:
    order = " If the classes have an order, declare it as a<b<c." * (scale.kind == "nominal")
    shown = f"nominal ({listing(scale.levels)})" if scale.kind == "nominal" else scale
    return [f"Scale inferred from the labels: {shown}.{order * (len(scale.levels) > 2)}"]

"""Agreement between people's labels and verdicts that are already recorded."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from calibrate.calibration.human_labels import HumanLabels, Weights, shared_inputs
from calibrate.calibration.result import Calibration, Calibrations
from calibrate.core.choices import completing
from calibrate.core.errors import InputError, listing, unknown
from calibrate.core.inputs import CasesLike, ColumnNames, RatingsLike
from calibrate.core.ratings import Ratings
from calibrate.core.scale import Scale
from calibrate.core.verdict import Note
from calibrate.data.files import as_path, shared_name
from calibrate.data.frames import Origin
from calibrate.data.kept_scale import kept_scale
from calibrate.data.labels import infer_scale, read_labels, refuse_unsure_range
from calibrate.data.loading import Texts, both_sheets, groups_in, matched, what_was_read
from calibrate.data.sheet import Sheet
from calibrate.data.swap_labels import set_apart, weights_of
from calibrate.data.verdicts import MismatchError, VerdictReader, verdict_records
from calibrate.render.text import count


def agree(
    labels: RatingsLike,
    verdicts: RatingsLike | Ratings | None = None,
    *,
    judge: str | Sequence[str] = (),
    criterion: str | None = None,
    scale: str | Scale | None = None,
    cases: CasesLike | None = None,
    weights: Weights | None = None,
    consensus: Literal["majority"] | None = None,
    pass_label: str | None = None,
    threshold: float | None = None,
    columns: ColumnNames | None = None,
    encoding: str | None = None,
) -> Calibrations:
    """Compare recorded verdicts with the annotators' labels. No model is called.

    Tables and dicts are joined by case id, and lists by position. An entry may itself be a list,
    with a label for each annotator or a verdict for each repeat.

    Args:
        labels: A file, a frame, a dict by case id, or a list or array.
        verdicts: The judges' verdicts in any of those forms, or an evaluation's `ratings()`.
            Leave it out where `labels` is one table that holds both.
        judge: Only this judge, or these judges. By default, all.
        criterion: Only this criterion. By default, all that both sides have.
        scale: `"binary"`, `"pairwise"`, a range such as `"1-5"`, an order such as `"low<high"`,
            or classes such as `"a,b,c"`. By default it is inferred from the labels.
        cases: The cases, for their text, their slices and their `metadata.group`.
        weights: Kappa's weights. By default quadratic on an ordinal scale, and otherwise none.
        consensus: Compare with the annotators' majority, instead of with a random one of them.
        pass_label: The good label, where that is not pass, yes or the top of the scale.
        threshold: The lowest score that counts as a pass. By default 0.5.
        columns: The names of columns that are not recognised, as in `{"label": "Score"}`. A
            name may be a JMESPath, and a list of names for `id` makes an id of several columns.
        encoding: The files' text encoding, if it is unusual.

    Returns:
        A `Calibration` for each judge and criterion. With one, use it as that one.

    Example:
        >>> agree(["pass", "fail", "pass", "fail"], ["pass", "fail", "fail", "fail"]).kappa.value
        0.5
    """
    if isinstance(verdicts, Ratings):
        threshold = verdicts.threshold if threshold is None else threshold
        verdicts = list(verdict_records(verdicts))

    def read(named: ColumnNames) -> Calibrations:
        sheets = _sheets(labels, verdicts, cases, named, encoding, criterion, judge)
        found = _results(*sheets, criterion, scale, weights, consensus, pass_label, threshold)
        origin = Origin.of_cases(cases, named) or Origin.of(labels, sheets[0].case, sheets[0].row)
        return Calibrations(replace(one, origin=origin) for one in found) if origin else found

    # A suggestion is tried before it is made, and a pipe cannot be read again.
    piped = any(path.is_fifo() for path in map(as_path, (labels, verdicts, cases)) if path)
    return read(columns or {}) if piped else completing(read, columns or {})


def _sheets(
    labels: Any,
    verdicts: Any,
    cases: CasesLike | None,
    columns: ColumnNames,
    encoding: str | None,
    criterion: str | None,
    judge: str | Sequence[str],
) -> tuple[Sheet, Sheet, Mapping[str, Any], dict[str, str]]:
    """The labels, the wanted judges' verdicts, and each case's text and group."""
    texts: Mapping[str, Any] = {}
    groups: dict[str, str] = {}
    if cases is not None:
        from calibrate.data.cases import read_cases

        case_set = read_cases(cases, columns, encoding, bare=True)
        texts = {case.id: case for case in case_set.cases}
        groups = case_set.groups()
    humans, judges = both_sheets(labels, verdicts, columns, encoding, [*texts.values()], criterion)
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
    if cases is not None and not groups:
        groups = shared_inputs(texts.values(), humans.case.counts())
    if wanted := [judge] if isinstance(judge, str) else list(judge):
        for name in set(wanted) - set(judges.rater.values):
            raise unknown("judge", name, judges.rater.values, judges.source)
        judges = judges.take(judges.rater.where(wanted.__contains__))
    return humans, judges, texts, groups


def _results(
    humans: Sheet,
    judges: Sheet,
    texts: Mapping[str, Any],
    groups: dict[str, str],
    criterion: str | None,
    scale: str | Scale | None,
    weights: Weights | None,
    consensus: Literal["majority"] | None,
    pass_label: str | None,
    threshold: float | None,
) -> Calibrations:
    results: list[Calibration] = []
    read = [Note("read", line)] if (line := what_was_read(humans, judges)) else []
    for name, ours, theirs in matched(humans, judges, criterion):
        on = infer_scale(ours, pass_label) if scale is None else Scale.parse(scale, pass_label)
        if guessed := scale is None and (on.kind == "binary" or kept_scale(ours) is None):
            refuse_unsure_range(on, ours, theirs, humans)
        ratings, swap = set_apart(ours, read_labels(ours, on))
        sampled = weights_of(ours, ratings, swap)
        reference = HumanLabels(ratings, weights, consensus, groups, sampled, swap)
        notes = read + [Note("input", text) for text in dict.fromkeys(ours.notes + theirs.notes)]
        if ours.source == theirs.source:
            theirs = _touched(theirs, reference)
        shared = {"criterion": name or None, "texts": texts, "reference": reference}
        said = [*notes, _scale_note(on)] if guessed else notes
        reader = VerdictReader(on, inferred=guessed, threshold=threshold, texts=texts)
        results += _compare(theirs, reader, reference, {**shared, "notes": said})
    if all(result.mismatch for result in results):
        raise InputError("\n".join(dict.fromkeys(str(result.mismatch) for result in results[:5])))
    if threshold is not None and all(result.scale.kind != "binary" for result in results):
        raise InputError(
            f"a threshold cuts scores into pass and fail, but these labels are {results[0].scale}."
        )
    return Calibrations(results)


def _touched(verdicts: Sheet, reference: HumanLabels) -> Sheet:
    """Without a sheet's rows that have neither label nor verdict, in which no call has failed."""
    blank = verdicts.label.equals("") & verdicts.error.equals("")
    if blank.any():
        blank &= reference.locate(verdicts.case) < 0
    return verdicts.take(~blank) if blank.any() else verdicts


def _compare(
    verdicts: Sheet, reader: VerdictReader, reference: HumanLabels, shared: dict[str, Any]
) -> Iterator[Calibration]:
    for name, sheet in verdicts.split(verdicts.rater).items():
        try:
            ratings, mismatch = reader.read(sheet), None
        except MismatchError as error:
            ratings, mismatch = reader.unread(sheet), str(error)
        if not (reference.locate(sheet.case) >= 0).any():
            mismatch = (
                f"{name} and the labels share no case id: {shared_name(sheet.source)} has "
                f"{listing(sheet.case.counts(), 3)}, and the labels {listing(reference.ids, 3)}."
            )
        yield Calibration(name=name, verdicts=ratings, mismatch=mismatch, **shared)


def _scale_note(scale: Scale) -> Note:
    shown = f"nominal ({listing(scale.levels)})" if scale.kind == "nominal" else scale
    text = f"Scale inferred from the labels: {shown}."
    if scale.kind == "nominal" and len(scale.levels) > 2:
        text += " If the classes have an order, declare it as a<b<c."
    return Note("inferred_scale", text)

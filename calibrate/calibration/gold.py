"""Cases joined with their labels, checked in full before any call is paid for."""

import random
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from heapq import nsmallest
from typing import Any

from calibrate.calibration.blinding import blinded
from calibrate.calibration.holdout import Side, divide
from calibrate.calibration.human_labels import HumanLabels, shared_inputs
from calibrate.calibration.locked_labels import Lines, with_locked
from calibrate.calibration.quotes import quoted_cases
from calibrate.core.case import Case
from calibrate.core.errors import InputError, listing
from calibrate.core.inputs import ColumnNames, names_for
from calibrate.core.scale import ANSWERS, Scale, canonical, number
from calibrate.core.spill import SpillList
from calibrate.core.verdict import Note
from calibrate.data.cases import CaseSet, read_cases
from calibrate.data.frames import Origin
from calibrate.data.labels import infer_scale, read_labels
from calibrate.data.layout import Layout
from calibrate.data.loading import by_criterion, column_notes, groups_in, is_table, label_sheet
from calibrate.data.nested import finders
from calibrate.data.sheet import Sheet
from calibrate.data.swap_labels import set_apart, weights_of, with_strata
from calibrate.data.table import from_records
from calibrate.judging.status import lock_under
from calibrate.metrics.base import Metric
from calibrate.metrics.criterion import OnCriterion, criterion_of
from calibrate.project.judges import Judge
from calibrate.render.text import count


@dataclass(frozen=True)
class GoldSet:
    """The cases to judge, and what people said of them."""

    cases: Sequence[Case]
    reference: HumanLabels
    criterion: str | None
    notes: Sequence[Note]
    with_labels: Mapping[str, str] = field(default_factory=dict)
    """By id, a case's hash before its labels were taken out. A lock of 0.1.0 holds that one."""
    origin: Origin | None = None


class SeveralCriteriaError(InputError):
    """The labels are on several criteria, and nothing says which one the judge's are."""

    def __init__(self, source: str, parts: dict[str, Sheet]) -> None:
        super().__init__(f"{source} has the criteria {listing(parts)}. Set `criterion`.")
        self.parts = parts


def load_gold(
    metric: Metric,
    cases: Any,
    labels: Any = None,
    *,
    criterion: str | None = None,
    scale: str | Scale | None = None,
    pass_label: str | None = None,
    columns: ColumnNames | None = None,
    encoding: str | None = None,
    unlabelled: bool = False,
    limit: int | None = None,
    holdout: float | None = None,
    side: Side = Side.BOTH,
    examples: Collection[str] | None = None,
    prompt: object = None,
    swapped: Lines | None = None,
) -> GoldSet:
    """Read and join both. Without `labels`, they are looked for among the cases' own columns.

    The `examples` are left out, and so are the cases that `prompt` quotes. Both are by default
    the metric's own. `swapped` are the swap labels in the lock.
    """
    case_set = read_cases(cases, columns, encoding)
    ids = [case.id for case in case_set.cases]
    criterion = criterion or criterion_of(metric)
    read = partial(_labels, case_set, ids, labels, encoding=encoding, criterion=criterion)
    criterion_found, sheet = _on_criterion(metric, read, columns or {}, criterion)
    ratings = read_labels(sheet, _scale(metric, sheet, scale, pass_label))
    swapped = swapped or {}
    sheet = with_strata(sheet, {case: line["stratum"] for case, line in swapped.items()})
    ratings, swap = set_apart(sheet, ratings)
    swap = with_locked(swap, swapped, ratings)
    notes = [Note("input", text) for text in column_notes(sheet, "labels")]
    if metric.detects_harm and ratings.scale.kind == "binary" and not ratings.scale.pass_label:
        _require_grades(metric, sheet)

    known = set(ids)
    if not ratings.valid.any():
        raise InputError(f"{sheet.source} holds no labels: every one is empty.")
    matching = ratings.case.where(known.__contains__)
    strays = sorted(ratings.case.take(ratings.valid & ~matching).counts())
    if not (ratings.valid & matching).any():
        raise InputError(
            f"{sheet.source} and {case_set.source} share no id: the labels have "
            f"{listing(strays, 3)}, and the cases {listing(sorted(known), 3)}."
        )
    if strays:
        text = f"No case matches {count(len(strays), 'labelled id')}: {listing(strays, 3)}."
        notes.append(Note("unmatched_labels", text))
    examples = known.intersection(metric.example_cases if examples is None else examples)
    del known  # one set of a million ids at a time
    labelled = set(ratings.case.take(ratings.valid & matching).compact().values)
    declared = {**groups_in(sheet), **case_set.groups()}
    split, said = divide(case_set.cases, labelled, declared, holdout, side)
    notes += said
    counted = (c for c in case_set.cases if c.id in labelled and c.id not in split.train)
    split = split.quoting(quoted_cases(prompt or metric, counted) | (examples & labelled))
    apart = split.left_out(ids) | examples
    if labelled <= apart:
        raise InputError(f"{metric.name} sees every labelled case as an example.")
    left_out = apart.union(() if unlabelled else (one for one in ids if one not in labelled))
    chosen = case_set.cases
    if left_out:
        wanted = (case for case in chosen if case.id not in left_out)
        chosen = SpillList(wanted).settled() if isinstance(chosen, SpillList) else list(wanted)
    if skipped := len(left_out) - len(apart):
        text = f"Did not judge {count(skipped, 'case')} with no label (see --unlabelled)."
        notes.append(Note("not_judged", text))
    if limit is not None:
        if limit < len(chosen):
            notes.append(Note("limited", f"Limited to {limit:,} of {len(chosen):,} cases."))
        chosen = _sample(chosen, limit, labelled)
        left_out = set(ids).difference(case.id for case in chosen)
    headers = set(sheet.header.values)
    if labels is None and criterion and "metadata" in metric.reads:  # other criteria's labels too
        with suppress(InputError):
            headers.update(read(columns or {}).header.values)
    chosen, with_labels = blinded(metric, chosen, headers, inside=labels is None)
    require_fields(metric, chosen, case_set.source)

    groups = declared or shared_inputs(chosen, labelled)
    if locked := {case: line["group"] for case, line in swapped.items() if "group" in line}:
        groups = locked | groups
    used = matching & ~ratings.case.where(left_out.__contains__)
    kept = ratings if used.all() else ratings.take(used)
    sampled = weights_of(sheet, kept, swap)
    reference = HumanLabels(kept, groups=groups, sampled=sampled, swap=swap, split=split)
    if labellers := {str(by) for case in chosen if (by := case.metadata.get("label_source"))}:
        text = f"The cases say that their labels are {' or '.join(sorted(labellers)[:3])}."
        notes.append(Note("label_source", text))
    origin = Origin.of(cases, ids, case_set.rows) or Origin.of(labels, sheet.case, sheet.row)
    return GoldSet(
        chosen,
        reference,
        criterion_found or criterion,
        notes,
        with_labels=with_labels,
        origin=origin,
    )


def gold_of(judge: Judge, **choosing: Any) -> GoldSet:
    """A configured judge's cases and labels. `choosing` is passed to `load_gold`."""
    config = judge.config
    if "swapped" not in choosing:
        choosing["swapped"] = locked_swap(judge)
    return load_gold(
        judge.metric,
        judge.cases_file,
        None if config.labels is None else judge.project.file(config.labels),
        criterion=config.criterion,
        scale=config.scale,
        pass_label=None if config.pass_label is None else str(config.pass_label),
        columns=config.columns,
        encoding=config.encoding,
        holdout=config.holdout,
        **choosing,
    )


def locked_swap(judge: Judge) -> Lines:
    locked = lock_under(judge.project.root).entry(judge.metric)
    return locked.swap if locked else {}


def require_fields(metric: Metric, cases: Sequence[Case], source: str) -> None:
    if lacking := [case for case in cases if metric.missing(case)]:
        name = metric.missing(lacking[0])[0]
        raise InputError(
            f"{source}: {metric.name} needs `{name}`, which {count(len(lacking), 'case')} "
            f"{'lacks' if len(lacking) == 1 else 'lack'}: {listing((c.id for c in lacking), 3)}. "
            f'If it goes by another name, set columns = {{ {name} = "NAME" }}.'
        )


def _on_criterion(
    metric: Metric, read: Callable[[ColumnNames], Sheet], columns: ColumnNames, wanted: str | None
) -> tuple[str, Sheet]:
    """One criterion's labels. For a judge that lists its criteria, a column may be named for it."""
    if wanted and criterion_of(metric) and "label" not in columns:
        with suppress(InputError):
            if list(named := by_criterion(read({**columns, "label": wanted}), None)) == [""]:
                return wanted, named[""]
    parts = by_criterion(sheet := read(columns), wanted)
    if len(parts) > 1:
        raise SeveralCriteriaError(sheet.source, parts)
    if isinstance(metric, OnCriterion) and "" in parts:
        raise InputError(
            f"{sheet.source} does not say which labels are for {wanted!r}. Give it a `criterion` "
            "column, or a column named for each criterion."
        )
    return next(iter(parts.items()))


def _labels(
    case_set: CaseSet,
    ids: list[str],
    labels: Any,
    columns: ColumnNames,
    encoding: str | None,
    criterion: str | None,
) -> Sheet:
    if labels is not None:
        sheet = label_sheet(labels, columns, encoding, ids, case_set.cases, criterion)
        if case_set.unnamed and is_table(labels) and set(ids).isdisjoint(sheet.case.values):
            raise InputError(f"{case_set.source}: labels kept apart need cases that have an `id`.")
        return sheet
    # A path may begin at the case, as in `metadata.qa.ok`, or inside its metadata.
    paths = finders([*names_for(columns, "label"), *names_for(columns, "annotator")], {}, False)
    whole = any(path.startswith("metadata.") for path in paths)
    own = (
        {**c.metadata, "id": c.id, "metadata": c.metadata if whole else None}
        for c in case_set.cases
    )
    table = from_records(zip(case_set.rows, own, strict=True), case_set.source, paths)
    return Layout(table, columns, wanted=[criterion] if criterion else []).labels_of_cases(ids)


def _scale(metric: Metric, sheet: Sheet, spec: str | Scale | None, pass_label: str | None) -> Scale:
    """The scale of the labels: the metric's own, or pass and fail to cut its scores into."""
    own = metric.labels
    if spec is not None:
        scale = Scale.parse(spec, pass_label)
    elif own is None:
        scale = infer_scale(sheet, pass_label)
    else:
        scale = own
    if scale.kind == "binary" and scale.pass_label is not None:
        # A pass_label of the user's own, such as "supported", makes the other label the fail.
        inferred = infer_scale(sheet, scale.pass_label)
        scale = inferred if inferred.kind == "binary" else scale
    if scale.kind == "ordinal" and _pass_or_fail(sheet, scale):
        return Scale.binary()
    if own is None and scale.kind in ("nominal", "pairwise"):
        raise InputError(
            f"{metric.name} gives a score, and the labels are the classes {listing(scale.levels)}. "
            "With two classes, name the good one as pass_label; otherwise give the metric a scale."
        )
    return scale


def _require_grades(metric: Metric, sheet: Sheet) -> None:
    answers = {word for pair in ANSWERS for word in pair}
    if unclear := [label for label in sheet.label.counts() if canonical(label) in answers]:
        raise InputError(
            f"{metric.name} detects harm, so the labels {listing(unclear)} in {sheet.source} could "
            'be read either way. Name the good one, as in pass_label = "no".'
        )


def _pass_or_fail(sheet: Sheet, scale: Scale) -> bool:
    words = [canonical(label) for label in sheet.label.counts() if label]
    binary = Scale.binary()
    graded = all(binary.value(word) is not None for word in words)
    return graded and any(number(w) is None and scale.value(w) is None for w in words)


def _sample(cases: Sequence[Case], limit: int, labelled: set[str]) -> list[Case]:
    """A fixed random sample, since files are often sorted by label. A larger one contains it."""
    if limit < 1:
        raise InputError(f"limit must be 1 or more; got {limit}.")
    ids = (case.id for case in cases)
    kept = set(nsmallest(limit, ids, key=lambda c: (c not in labelled, random.Random(c).random())))
    return [case for case in cases if case.id in kept]

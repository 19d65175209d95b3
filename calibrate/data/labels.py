"""Turns human labels into ratings, with their scale and their sampling weights."""

import math
import re
from difflib import get_close_matches

import numpy as np

from calibrate.core.column import Column, Floats
from calibrate.core.errors import InputError, listing
from calibrate.core.ratings import Ratings
from calibrate.core.scale import (
    ANSWERS,
    BINARY_WORDS,
    GRADES,
    MAX_LEVELS,
    PAIRWISE_LEVELS,
    Scale,
    canonical,
    number,
)
from calibrate.data.kept_scale import kept_scale
from calibrate.data.sheet import Sheet

BLANKS = frozenset({"", "n/a", "#n/a", "na", "nan", "null", "-", "–", "—", "?", "skip", "skipped"})
"""What people write where they have no label, unless the scale has a class of that name."""

_UNRATED = frozenset({"none", "excluded", "unlabeled", "unlabelled", "todo", "tbd"})
"""A class among other classes, and otherwise a blank."""
_WITH_REMARK = re.compile(r"(.+?)(?: [-–—(]|[:,;] )")
_USUAL_RANGES = ((0, 1), (1, 5), (0, 10))
_FEW = 0.1


def infer_scale(sheet: Sheet, pass_label: str | None = None) -> Scale:
    """The scale that a file keeps, or that its labels suggest. A range widens to 1-5 or 0-10."""
    spelled = {canonical(label): label for label in reversed(sheet.label.counts())}
    classes = {word: label for word, label in spelled.items() if word not in BLANKS}
    if not classes:
        raise InputError(f"{sheet.source} holds no labels: every one is empty.")
    if (kept := kept_scale(sheet)) is not None and kept.kind != "binary":
        return Scale.parse(kept, pass_label)
    used = set(classes) - _UNRATED
    numbers = [found for word in used if (found := number(word)) is not None]
    if used == {"+"}:  # beside it, a dash is no blank
        return Scale(
            "binary", ("+", "-") if pass_label == "-" else ("-", "+"), pass_label=pass_label
        )
    if used and used <= BINARY_WORDS:
        pair = next(pair for pair in GRADES + ANSWERS if used & set(pair))
        return Scale("binary", pair) if pass_label is None else Scale.binary(pass_label)
    if used & {"a", "b"} and used <= set(PAIRWISE_LEVELS):
        return Scale.parse("pairwise", pass_label)
    if numbers and len(numbers) == len(used):
        _refuse_outliers(sheet, numbers)
        low, high = math.floor(min(numbers)), math.ceil(max(numbers))
        fits = ((a, b) for a, b in _USUAL_RANGES if a <= low and high <= b)
        low, high = next(fits, (low, high) if low < high else (min(low, 0), max(high, 0)))
        if high - low >= MAX_LEVELS:
            raise _stray(sheet, str(high if high > -low else low), f"at most {MAX_LEVELS} levels")
        return Scale.between(low, high, pass_label)
    _refuse_slips(sheet, used)
    good = None if pass_label is None else canonical(pass_label)
    if good in classes and len(classes) == 2:
        return Scale.binary(pass_label, next(v for k, v in classes.items() if k != good))
    if len(classes) > MAX_LEVELS:
        raise InputError(
            f"{sheet.place(0)}: {len(classes):,} different labels ({listing(classes, 3)}), where a "
            f"scale has at most {MAX_LEVELS}. Name the right column with --column label=NAME."
        )
    return Scale("nominal", tuple(classes[word] for word in sorted(classes)), pass_label=pass_label)


def refuse_unsure_range(scale: Scale, labels: Sheet, verdicts: Sheet, every: Sheet) -> None:
    """Labels of 1 and 2 may be from 0-2 as well as from 1-5, and then a judge's 0 is no error."""
    if not (
        scale.numeric and scale.low == 1 and "0" in verdicts.label.compact().map(canonical).values
    ):
        return
    if (top := _highest(labels)) < 4 and _highest(verdicts) < 4:
        raise InputError(
            f"people's labels in {labels.source} run from 1 to {top}, and the judge also gives 0. "
            f"If 0 is a rating, add --scale 0-{max(_highest(every), _highest(verdicts))}. If it "
            "marks a failed call, add --scale 1-5."
        )


def _highest(sheet: Sheet) -> int:
    return math.ceil(max(number(label) or 0 for label in sheet.label.counts()))


def read_labels(sheet: Sheet, scale: Scale) -> Ratings:
    """Labels as ratings. A blank is a missing label; anything else off the scale is refused."""
    label = sheet.label.compact()
    value = values_on(label, scale)
    lost = np.isnan(value)
    if lost.any():
        stray = lost & label.where(lambda cell: canonical(cell) not in BLANKS | _UNRATED)
        if stray.any():
            at = stray.argmax()
            raise InputError(
                f"{sheet.place(at)}: unknown label {label[at][:60]!r}. Expected {describe(scale)}. "
                "Correct the cell, or declare another scale."
            )
    empty = Column.constant("", len(value))
    return Ratings(
        scale=scale,
        case=sheet.case,
        rater=sheet.rater,
        repeat=empty,
        order=empty,
        value=value,
        problem=Column(lost.astype(np.intp), ["", "missing"]) if lost.any() else empty,
        reason=_notes(sheet),
    )


def _notes(sheet: Sheet) -> Column:
    """A note on a pair may speak of "the first answer", so it says which that was."""
    if not any(sheet.order_shown.values):
        return sheet.reason
    return Column.of(
        f"{note} (Answer {order[0]} was shown first.)" if note and order in ("ab", "ba") else note
        for note, order in zip(sheet.reason, sheet.order_shown, strict=True)
    )


def values_on(labels: Column, scale: Scale) -> Floats:
    """Each row's value on the scale, or NaN."""
    return np.array(list(map(scale.value, labels.values)), np.float64)[labels.codes]


def describe(scale: Scale) -> str:
    """The labels that a scale takes, in words."""
    if scale.numeric:
        return f"a number from {scale.low} to {scale.high}"
    if scale.kind == "binary" and scale.levels[1] in BINARY_WORDS:
        return "pass or fail, yes or no, true or false, 1 or 0"
    return f"one of {listing(scale.levels, 12)}"


def _refuse_slips(sheet: Sheet, used: set[str]) -> None:
    """A slip of the keys among numbers or among passes and fails must not become a class."""
    numbers = {word for word in used if number(word) is not None}
    if len(numbers - BINARY_WORDS) >= len(used - numbers) > 0:
        raise _stray(sheet, min(used - numbers), "a number, like the other labels")
    for word in sorted(used):
        if numbers and word.lstrip("-") in ("inf", "infinity"):
            raise _stray(sheet, word, "a number, like the other labels")
        if (start := _WITH_REMARK.match(word)) and start[1] in BINARY_WORDS:
            raise _stray(sheet, word, f"{start[1]!r}, with any remark in a `note` column")
    binary = sorted(used & BINARY_WORDS)
    for word in sorted(used - BINARY_WORDS) if len(binary) > 1 else ():
        if " " not in word and (near := get_close_matches(word, binary, 1, 0.75)):
            raise _stray(sheet, word, repr(near[0]))


def _refuse_outliers(sheet: Sheet, numbers: list[float]) -> None:
    """A 44 or a 99 among ratings from 1 to 5 would decide a quadratic kappa by itself."""
    usual = [found for found in numbers if 0 <= found <= 10]
    if not usual or len(usual) == len(numbers):
        return
    low, high = min(usual), max(usual)
    others = set(numbers).difference(usual)
    if all(found < low - 1 or found > 2 * high - low for found in others):
        rows = sheet.label.where(lambda cell: number(cell) in others)
        if rows.mean() <= _FEW:
            expected = f"a number from {low:g} to {high:g}, like the other labels"
            raise _stray(sheet, canonical(sheet.label[rows.argmax()]), expected)


def _stray(sheet: Sheet, word: str, expected: str) -> InputError:
    at = sheet.label.where(lambda cell: canonical(cell) == word).argmax()
    return InputError(
        f"{sheet.place(at)}: unknown label {sheet.label[at][:60]!r}. Expected {expected}. "
        "Correct the cell, or declare the scale with --scale."
    )


def sampled_in(sheet: Sheet, labels: Ratings) -> dict[str, tuple[str, float]]:
    """Each case's stratum and weight, from a sheet and the labels that were read from it.

    Where cases were drawn but left blank, the labelled cases of their stratum stand in for them.
    """
    drawn: dict[str, tuple[str, float]] = {}
    for row in np.flatnonzero(~sheet.weight.equals("")).tolist():
        weight, case = number(sheet.weight[row]), sheet.case[row]
        if weight is None or not 1e-12 < weight < 1e12:
            raise InputError(
                f"{sheet.source}, row {sheet.row[row]}: a sampling weight is a number above 0; "
                f"got {sheet.weight[row][:40]!r}. If the column means something else, rename it."
            )
        if drawn.setdefault(case, (sheet.stratum[row], weight)) != (sheet.stratum[row], weight):
            raise InputError(
                f"{sheet.source}, row {sheet.row[row]}: case {case!r} has two different sampling "
                "weights or strata. Keep one; if the column means something else, rename it."
            )
    if len(set(drawn.values())) < 2 and not any(stratum for stratum, _ in drawn.values()):
        return {}
    done = drawn.keys() & labels.case.take(labels.valid).counts()
    planned, reached = _by_stratum(drawn, set(drawn)), _by_stratum(drawn, done)
    if done and (empty := sorted(planned.keys() - reached.keys())):
        raise InputError(
            f"{sheet.source}: no case of the stratum {listing(empty)} has a label, so part of the "
            "pool is not represented. Label the rows in their order, from the top."
        )
    scale = len(done) / sum(planned.values())
    return {
        case: (stratum, weight * scale * planned[stratum] / reached[stratum])
        for case, (stratum, weight) in drawn.items()
        if case in done
    }


def _by_stratum(drawn: dict[str, tuple[str, float]], cases: set[str]) -> dict[str, float]:
    sums: dict[str, float] = {}
    for stratum, weight in sorted(map(drawn.__getitem__, cases)):
        sums[stratum] = sums.get(stratum, 0.0) + weight
    return sums

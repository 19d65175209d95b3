"""Recorded verdicts, put on the scale of the human labels."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from calibrate.core.column import Column, Floats, Mask
from calibrate.core.errors import InputError, NoVerdictError, listing
from calibrate.core.ratings import Ratings, cut
from calibrate.core.scale import MAX_LEVELS, Scale, canonical, number
from calibrate.data.labels import BLANKS, describe, values_on
from calibrate.data.sheet import Sheet
from calibrate.data.writing import write_rows

_FAILURES = BLANKS | {"none", "error", "timeout", "invalid", "unparsed", "parse_error", "#error!"}
_NO_ERROR = BLANKS | {"none", "false", "no", "0"}
_MOST_NEW_CLASSES = 20
_CLASS = re.compile(r"[\w<>=/+-]+(?: [\w&/-]+){0,2}")
_STRAY_SHARE = 0.05

_HEADER = ("case_id", "judge", "criterion", "repeat", "order", "label", "score", "error", "reason")


class MismatchError(InputError):
    """A judge's values do not meet the humans' at all."""


@dataclass
class VerdictReader:
    """Reads each judge's verdicts for one criterion.

    Where the scale was `inferred`, a class that only a judge uses is a disagreement. Where it
    was declared, and on any ordinal scale, a verdict off the scale is an error.
    """

    scale: Scale
    inferred: bool
    threshold: float | None = None
    texts: Mapping[str, Any] = field(default_factory=dict)
    """The cases by id. A raw reply's verdict does not count if it only quotes its case."""
    _new_classes: list[str] = field(default_factory=list)

    def read(self, sheet: Sheet) -> Ratings:
        """One judge's rows as ratings. Raises `MismatchError` if they are on some other scale."""
        label, scale = sheet.label.compact(), self.scale
        plain = all(canonical(cell) in scale.spellings for cell in label.values)
        if plain and not (any(sheet.error.values) or any(sheet.score.values)):
            return _ratings(sheet, scale, values_on(label, scale), Column.constant("", len(label)))
        distinct = np.array(list(map(number, label.values)), np.float64)
        if replies := self._replies(label, distinct):
            sheet = self._with_replies_read(sheet, label.where(replies.__contains__))
            label = sheet.label.compact()
        numbers = _numbers(label) if replies else distinct[label.codes]
        # A million different scores need not each be looked up among the words for pass and fail.
        words = np.isnan(numbers) | (numbers == numbers.round()) | (scale.kind != "binary")
        value = values_on(label, scale) if words.all() else np.full(len(label), np.nan)
        if not words.all():
            value[words] = values_on(label.take(words).compact(), scale)
        failed = sheet.error.where(lambda cell: canonical(cell) not in _NO_ERROR)
        blank = np.isnan(value) & np.isnan(numbers)
        if blank.any():
            blank[blank] = label.take(blank).compact().where(lambda c: canonical(c) in _FAILURES)
        score, threshold = None, 0.5 if self.threshold is None else self.threshold
        if scale.kind == "binary":
            value, score = self._cut(sheet, value, numbers, threshold)
        stray = np.isnan(value) & ~blank
        if stray.any() and np.isnan(value).all():
            raise self._mismatch(sheet, "")
        if stray.any() and self.inferred and scale.kind != "ordinal" and score is None:
            value, scale = self._widen(label, value, stray & ~failed & label.where(self._is_class))
        value = np.where(failed, np.nan, value)
        codes = np.select([failed, blank, np.isnan(value)], [sheet.error.codes + 3, 1, 2])
        kinds = ["", "empty", "off_scale", *(_kind(error) for error in sheet.error.values)]
        ratings = _ratings(sheet, scale, value, Column.of(kinds).take(codes))
        if score is None:
            return ratings
        return replace(ratings, score=np.where(ratings.valid, score, np.nan), threshold=threshold)

    def unread(self, sheet: Sheet) -> Ratings:
        """A mismatched judge's rows, every one an error."""
        size = len(sheet.row)
        return _ratings(
            sheet, self.scale, np.full(size, np.nan), Column.constant("off_scale", size)
        )

    def _replies(self, label: Column, numbers: Floats) -> set[str]:
        """The cells that are not plainly a label or a failure, nor one of the `numbers`."""
        words = map(label.values.__getitem__, np.flatnonzero(np.isnan(numbers)).tolist())
        plain = _FAILURES | self.scale.spellings.keys()
        return {cell for cell in words if canonical(cell) not in plain}

    def _with_replies_read(self, sheet: Sheet, rows: Mask) -> Sheet:
        """A reply that states a verdict gives way to it, and becomes its reason."""
        from calibrate.core.reading.reply import score_in

        @cache
        def verdict(reply: str, judged: str) -> str:
            try:
                score = score_in(reply, self.scale, judged)
            except NoVerdictError:
                return reply
            chance = score.value if not self.scale.inverted else 1 - (score.value or 0)
            return score.label or str(chance)

        labels, reasons = list(sheet.label), list(sheet.reason)
        for row in np.flatnonzero(rows).tolist():
            judged = [sheet.input[row], sheet.output[row]]
            if not any(judged) and (case := self.texts.get(sheet.case[row])) is not None:
                judged = list(map(str, case.content().values()))
            reasons[row] = reasons[row] or labels[row]
            labels[row] = verdict(labels[row], "\n".join(judged))
        return replace(sheet, label=Column.of(labels), reason=Column.of(reasons))

    def _is_class(self, cell: str) -> bool:
        """Whether a cell names a class of the judge's own, and is no reply that we cannot read."""
        words = canonical(cell).split()
        remark = len(words) > 1 and self.scale.value(words[0]) is not None
        return bool(_CLASS.fullmatch(" ".join(words))) and not remark

    def _cut(
        self, sheet: Sheet, value: Floats, numbers: Floats, threshold: float
    ) -> tuple[Floats, Floats | None]:
        """Passes and fails, and the finer scores behind them if there are any."""
        finer = ~np.isnan(numbers) & (numbers != 0) & (numbers != 1)
        if not finer.any():
            beside = _numbers(sheet.score)
            if not ((beside > 0) & (beside < 1)).any():
                return value, None
            if self.threshold is not None and not self.scale.inverted:
                # A score does not revive a missing verdict, and one off its scale is an error.
                score = np.where(np.isnan(beside) | np.isnan(value), value, beside)
                if 0 <= threshold <= 1:
                    score[(score < 0) | (score > 1)] = np.nan
                return np.where(np.isnan(beside), value, cut(score, threshold)), score
            # Unasked, a score column counts only where the verdicts really are its cut.
            fits = np.array_equal(cut(beside, threshold), value, equal_nan=True)
            return value, beside if fits else None
        if self.threshold is None or 0 <= threshold <= 1:
            outside = (numbers < 0) | (numbers > 1)
            if outside.mean() > _STRAY_SHARE and len(np.unique(numbers[outside])) > 1:
                raise self._mismatch(
                    sheet, " To cut its scores into pass and fail, give --threshold."
                )
            if not (finer & ~outside).any():
                return value, None
            numbers[outside] = np.nan
        reached = cut(numbers, threshold)
        if self.scale.inverted:  # 1 means yes, so a high score is the bad answer
            reached, numbers = 1 - reached, 2 * threshold - numbers
        scored = ~np.isnan(numbers)
        return np.where(scored, reached, value), np.where(scored, numbers, value)

    def _widen(self, label: Column, value: Floats, stray: Mask) -> tuple[Floats, Scale]:
        words = label.map(canonical)
        new = [word for word in words.take(stray).counts() if word not in self._new_classes]
        levels = [*self.scale.levels, *self._new_classes, *new]
        if len(new) > _MOST_NEW_CLASSES or len(levels) > MAX_LEVELS or not stray.any():
            return value, self.scale  # free text, not classes
        self._new_classes += new
        wider = Scale("nominal", tuple(levels), pass_label=self.scale.pass_label)
        return np.where(stray, values_on(words, wider), value), wider

    def _mismatch(self, sheet: Sheet, remedy: str) -> MismatchError:
        counts = sheet.label.counts()
        common = sorted(filter(None, counts), key=lambda label: -counts[label])
        return MismatchError(
            f"{sheet.rater[0]} gave {listing(common)}, but people gave {describe(self.scale)}."
            + remedy
        )


def write_verdicts(path: Path, judges: Iterable[tuple[str, Ratings]]) -> None:
    """Save (criterion, verdicts) in the long form that `calibrate agree` reads."""
    rows = (_row(one, at, criterion) for criterion, one in judges for at in range(len(one)))
    write_rows(path, _HEADER, rows)


def verdict_records(ratings: Ratings) -> Iterator[dict[str, str]]:
    """The same form, as the records of a table."""
    return (dict(zip(_HEADER, _row(ratings, at, ""), strict=True)) for at in range(len(ratings)))


def _ratings(sheet: Sheet, scale: Scale, value: Floats, problem: Column) -> Ratings:
    return Ratings(
        scale=scale,
        case=sheet.case,
        rater=sheet.rater,
        repeat=sheet.repeat,
        order=sheet.order,
        value=value,
        problem=problem,
        reason=sheet.reason,
        model=sheet.model if any(sheet.model.values) else None,
    )


def _row(ratings: Ratings, at: int, criterion: str) -> list[str]:
    scored = ratings.score is not None and not np.isnan(ratings.score[at])
    label = ratings.label(at) or ""
    return [
        ratings.case[at],
        ratings.rater[at],
        criterion,
        ratings.repeat[at],
        ratings.order[at],
        label,
        str(ratings.score[at]) if ratings.score is not None and scored else "",
        ratings.problem[at],
        ratings.reason[at],
    ]


def _numbers(column: Column) -> Floats:
    return np.array(list(map(number, column.values)), np.float64)[column.codes]


def _kind(error: str) -> str:
    """An error column may hold a kind, which is kept, or a whole message."""
    return error if error.isidentifier() and error.islower() and len(error) < 30 else "error"

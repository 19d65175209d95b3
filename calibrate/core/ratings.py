"""The one table that holds human labels and judge verdicts alike."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from calibrate.core.column import Column, Floats, Ints, Mask
from calibrate.core.errors import InputError
from calibrate.core.scale import Scale
from calibrate.core.score import Score

Sample = tuple[str, int, Score]
"""A case's id, the repeat, and what the judge gave."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Ratings:
    """Ratings for one criterion, a row each, as columns of equal length."""

    scale: Scale
    case: Column
    rater: Column
    repeat: Column
    order: Column
    """`ab` or `ba`, where a pair was shown in some order; otherwise empty."""
    value: Floats
    """The rating's value on the scale, or NaN where there is no valid one."""
    problem: Column
    """Why there is no value: `not_applicable`, or the kind of error."""
    reason: Column
    model: Column | None = None
    """The model that gave each recorded verdict, where its file says."""
    score: Floats | None = None
    """The finer score from which a pass or fail was cut, if there was one."""
    threshold: float | None = None
    uncut: Floats | None = None
    """On an ordinal scale, the rating before `cuts` moved it."""
    cuts: Sequence[float] | None = None

    @classmethod
    def from_scores(
        cls,
        judge: str,
        samples: Iterable[Sample],
        scale: Scale,
        threshold: float,
        cuts: Sequence[float] | None = None,
    ) -> "Ratings":
        """Put a metric's scores on the scale of the human labels. Each order is a row."""
        rows = [
            (case, repeat, order, score)
            for case, repeat, whole in samples
            for order, score in (whole.orders or {"": whole}).items()
        ]
        scores = [row[3] for row in rows]
        raw = np.array([score.value for score in scores], np.float64)
        if scale.kind == "binary":
            value = cut(raw, threshold)
        else:
            value = np.array([_value_on(scale, score) for score in scores], np.float64)
        finer = scale.kind == "binary" and bool(((raw > 0) & (raw < 1)).any())
        problems = (
            score.problem or ("off_scale" if lost else "")
            for score, lost in zip(scores, np.isnan(value).tolist(), strict=True)
        )
        return cls(
            scale=scale,
            case=Column.of(row[0] for row in rows),
            rater=Column.constant(judge, len(rows)),
            repeat=Column.of(row[1] for row in rows).map(str),
            order=Column.of(row[2] for row in rows),
            value=value if cuts is None else recut(value, cuts, scale),
            problem=Column.of(problems),
            reason=Column.of(score.reason for score in scores),
            score=raw if finer else None,
            threshold=threshold if finer else None,
            uncut=None if cuts is None else value,
            cuts=cuts,
        )

    def __len__(self) -> int:
        return len(self.value)

    @property
    def valid(self) -> Mask:
        return ~np.isnan(self.value)

    def joined(self, other: "Ratings") -> "Ratings":
        """These rows and then those of `other`, without the scores that they were cut from."""
        names = ("case", "rater", "repeat", "order", "problem", "reason")
        texts: dict[str, Any] = {
            name: Column.stack([getattr(self, name), getattr(other, name)]) for name in names
        }
        return Ratings(scale=self.scale, value=np.concatenate([self.value, other.value]), **texts)

    def take(self, rows: Ints | Mask) -> "Ratings":
        """Some of the rows."""
        taken: dict[str, Any] = {}
        for field in fields(self):
            column = getattr(self, field.name)
            if isinstance(column, Column):
                taken[field.name] = column.take(rows)
            elif isinstance(column, np.ndarray):
                taken[field.name] = column[rows]
        return replace(self, **taken)

    def on(self, scale: Scale) -> "Ratings":
        """The same labels on another scale, where any that it lacks is an error."""
        if scale == self.scale or scale.kind == self.scale.kind == "binary":
            return replace(self, scale=scale)
        distinct, which = np.unique(self.value, return_inverse=True)
        moved = [None if np.isnan(v) else scale.value(self.scale.label(v)) for v in distinct]
        return replace(self, scale=scale, value=np.array(moved, np.float64)[which])

    def label(self, row: int | np.intp) -> str | None:
        """A row's label, or None where it has no valid one."""
        value = self.value[row]
        return None if np.isnan(value) else self.scale.label(float(value))


def cut(scores: Floats, threshold: float) -> Floats:
    """1 where a score reaches the threshold, 0 where it does not, and NaN where there is none."""
    return np.where(np.isnan(scores), np.nan, scores >= threshold - 1e-12)


def recut(values: Floats, cuts: Sequence[float], scale: Scale) -> Floats:
    """Ratings moved to the level whose cut they reach: one cut for each level above the first."""
    if scale.kind != "ordinal" or len(cuts) != len(scale.levels) - 1:
        raise InputError(
            f"cuts need an ordinal scale, with one cut between every two levels; got {len(cuts)} "
            f"on the scale {scale}."
        )
    return np.where(np.isnan(values), np.nan, scale.low + np.digitize(values + 1e-12, cuts))


def _value_on(scale: Scale, score: Score) -> float | None:
    if score.value is None:
        return None
    if score.label is not None:
        return scale.value(score.label)
    if scale.kind != "ordinal":
        return None
    # A bare score is spread over the scale, from its worse end to its better.
    share = score.value if scale.score(scale.high) else 1 - score.value
    return scale.low + share * (scale.high - scale.low)

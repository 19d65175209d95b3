"""The gate's limits, and the checks of those that need no baseline."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple

import numpy as np

from calibrate.calibration.bias import LIVE, RECORDED
from calibrate.calibration.result import Calibration
from calibrate.core.errors import InputError, unknown
from calibrate.core.scale import Scale
from calibrate.core.verdict import MAX_DROP, MAX_RECALL_DROP, MIN_KAPPA, Verdict
from calibrate.stats.drop import default_rule_out
from calibrate.stats.regression import TOLERANCE
from calibrate.stats.shares import at_level, totals


class Violation(NamedTuple):
    """One reason not to pass."""

    rule: str
    verdict: Verdict
    message: str


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The gate's limits. `min_recall` is by class, and `max_bias` by probe."""

    min_kappa: float = MIN_KAPPA
    max_drop: float = MAX_DROP
    rule_out: float | None = None
    max_recall_drop: float = MAX_RECALL_DROP
    max_total_drop: float | None = None
    max_slice_drop: float | None = None
    max_unstable_share: float | None = None
    max_flip_rate: float | None = None
    min_recall: Mapping[str, float] = field(default_factory=dict)
    max_bias: Mapping[str, float] = field(default_factory=dict)
    strict: bool = False
    """Whether a pass that rests on noise or on too few labels is inconclusive instead."""

    def __post_init__(self) -> None:
        for name, key in (("min_recall", "fail"), ("max_bias", "length")):
            if not isinstance(given := getattr(self, name), Mapping):
                raise InputError(f"write {name} by name, as in {{{key!r}: {given!r}}}.")
        tops = {"rule_out": 4, "max_total_drop": 4, "max_slice_drop": 1}
        tops |= {"max_unstable_share": 1, "max_flip_rate": 1}
        ranges = [("min_kappa", self.min_kappa, -1, 1), ("max_drop", self.max_drop, 0, 2)]
        ranges += [("max_recall_drop", self.max_recall_drop, 0, 1)]
        ranges += [(k, v, 0, top) for k, top in tops.items() if (v := getattr(self, k)) is not None]
        ranges += [("min_recall", share, 0, 1) for share in self.min_recall.values()]
        for name, value, low, high in ranges:
            if not (isinstance(value, int | float) and low <= value <= high):
                raise InputError(f"{name} runs from {low} to {high}; got {value!r}.")
        if self.ruled_out <= self.max_drop:
            raise InputError(
                f"rule_out must be above max_drop ({self.max_drop:g}); got {self.rule_out!r}."
            )

    @property
    def ruled_out(self) -> float:
        """The drop that a changed judge's labels must rule out."""
        return default_rule_out(self.max_drop) if self.rule_out is None else self.rule_out

    @property
    def total_allowed(self) -> float:
        return 2 * self.max_drop if self.max_total_drop is None else self.max_total_drop

    def in_full(self) -> "Limits":
        """The same limits, with those that follow from `max_drop` written out."""
        return replace(self, rule_out=self.ruled_out, max_total_drop=self.total_allowed)

    @classmethod
    def of(cls, config: object, **overrides: Any) -> "Limits":
        """The limits among a judge's settings, and those of `overrides` that are not None."""
        own = {f.name: getattr(config, f.name) for f in fields(cls) if hasattr(config, f.name)}
        return cls(**own | {name: value for name, value in overrides.items() if value is not None})

    def stricter(self, other: "Limits") -> "Limits":
        def merged(name: str, ours: Any, theirs: Any) -> Any:
            if isinstance(ours, Mapping):
                return {key: merged(name, ours.get(key), theirs.get(key)) for key in ours | theirs}
            given = [limit for limit in (ours, theirs) if limit is not None]
            return (min if name.startswith(("max_", "rule_")) else max)(given, default=None)

        ours, theirs = vars(self.in_full()), vars(other.in_full())
        return Limits(**{name: merged(name, ours[name], theirs[name]) for name in ours})

    @property
    def need_every_call(self) -> bool:
        """Whether there is more to check than the rules that early stopping predicts."""
        predicted = ("min_kappa", "max_drop", "rule_out", "max_recall_drop", "max_total_drop")
        return self != Limits(**{name: getattr(self, name) for name in predicted})

    def check_names(self, scale: Scale) -> None:
        for name, limit in self.max_bias.items():
            if name not in (*RECORDED, *LIVE):
                raise unknown("probe", name, (*RECORDED, *LIVE), "max_bias")
            if not 0 < limit < 1:
                raise InputError(f"max_bias, {name}: a limit lies between 0 and 1; got {limit!r}.")
        for label in self.min_recall:
            if scale.value(label) is None:
                raise unknown("class", label, scale.levels, "min_recall")

    def violations(self, result: Calibration) -> Iterator[Violation]:
        """What the optional limits have against a result."""
        yield from self._jitter(result)
        for label, least in self.min_recall.items():
            yield from _recall(result, label, least)

    def _jitter(self, result: Calibration) -> Iterator[Violation]:
        for name, said in (("unstable_share", "Unstable cases"), ("flip_rate", "Flip rate")):
            if (limit := getattr(self, f"max_{name}")) is None:
                continue
            if result.jitter is None or (result.usage and result.usage.repeats_alike):
                why = "two or more calls a case, with no fixed seed or response cache"
                yield Violation("jitter", Verdict.INCONCLUSIVE, f"max_{name} needs {why}.")
            elif (found := getattr(result.jitter, name)) > limit + TOLERANCE:
                message = f"{said}: {found:.1%}, over the limit of {limit:.1%}."
                yield Violation("jitter", Verdict.FAIL, message)


def _recall(result: Calibration, label: str, least: float) -> Iterator[Violation]:
    level, humans, calls = result.scale.value(label) or 0.0, result.reference.shares, result.calls
    real, said = (
        totals(side.case, side.share * at_level(side.value, level), result.cases)
        for side in (humans, calls)
    )
    real = real * result.reference.design.weights(result.cases)
    if not real.any():
        message = f"min_recall: no case is labelled {label!r}."
        yield Violation("recall", Verdict.INCONCLUSIVE, message)
        return
    worst, best = np.array([real @ said, real @ (said + (calls.counts == 0))]) / real.sum()
    if best < least - TOLERANCE:
        message = f"Recall of {label!r}: {best:.1%}, below {least:.1%}."
        yield Violation("recall", Verdict.FAIL, message)
    elif worst < least - TOLERANCE:
        message = f"Whether recall of {label!r} reaches {least:.1%} rests on the unanswered cases."
        yield Violation("recall", Verdict.INCONCLUSIVE, message)

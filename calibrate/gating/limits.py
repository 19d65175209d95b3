"""The limits that a judge is held to, and the checks of the optional ones."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

import numpy as np

from calibrate.calibration.bias import LIVE, RECORDED
from calibrate.calibration.result import Calibration
from calibrate.core.errors import InputError, unknown
from calibrate.core.scale import Scale
from calibrate.core.verdict import MAX_DROP, MIN_KAPPA, Verdict
from calibrate.stats.regression import TOLERANCE
from calibrate.stats.shares import nearest_level, totals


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
        shares = {
            "max_unstable_share": self.max_unstable_share,
            "max_flip_rate": self.max_flip_rate,
        }
        ranges = [("min_kappa", self.min_kappa, -1, 1), ("max_drop", self.max_drop, 0, 2)]
        ranges += [(name, share, 0, 1) for name, share in shares.items() if share is not None]
        ranges += [("min_recall", share, 0, 1) for share in self.min_recall.values()]
        for name, value, low, high in ranges:
            if not (isinstance(value, int | float) and low <= value <= high):
                raise InputError(f"{name} runs from {low} to {high}; got {value!r}.")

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
            return (min if name.startswith("max_") else max)(given, default=None)

        return Limits(**{k: merged(k, ours, vars(other)[k]) for k, ours in vars(self).items()})

    @property
    def need_every_call(self) -> bool:
        """Whether there is more to check than the two rules that early stopping predicts."""
        return self != Limits(min_kappa=self.min_kappa, max_drop=self.max_drop)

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
    level, humans, calls = result.scale.value(label), result.human_labels.shares, result.calls
    real, said = (
        totals(side.case, side.share * (nearest_level(side.value) == level), result.cases)
        for side in (humans, calls)
    )
    real = real * result.human_labels.design.weights(result.cases)
    if not real.any():
        yield Violation(
            "recall", Verdict.INCONCLUSIVE, f"min_recall: no case is labelled {label!r}."
        )
        return
    worst, best = np.array([real @ said, real @ (said + (calls.counts == 0))]) / real.sum()
    if best < least - TOLERANCE:
        yield Violation(
            "recall", Verdict.FAIL, f"Recall of {label!r}: {best:.1%}, below {least:.1%}."
        )
    elif worst < least - TOLERANCE:
        message = f"Whether recall of {label!r} reaches {least:.1%} rests on the unanswered cases."
        yield Violation("recall", Verdict.INCONCLUSIVE, message)

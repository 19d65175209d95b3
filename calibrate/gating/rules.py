"""The gate's limits and rules. An unanswered case counts at its best and at its worst."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

import numpy as np

from calibrate.calibration.bias import LIVE, RECORDED
from calibrate.calibration.human_labels import HumanLabels
from calibrate.calibration.result import Calibration
from calibrate.core.errors import InputError, unknown
from calibrate.core.scale import Scale
from calibrate.core.verdict import MAX_DROP, MIN_KAPPA, Note, Verdict
from calibrate.gating.change import Change
from calibrate.stats.kappa import varies
from calibrate.stats.regression import TOLERANCE, Z, allowed_drop
from calibrate.stats.shares import nearest_level, totals

FEWEST_RARE_CASES = 5
LEAST_COVERAGE = 0.8

EVIDENCE = "evidence"
"""The rule that no waiver can lift."""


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
        shares = {name: getattr(self, name) for name in ("max_unstable_share", "max_flip_rate")}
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
    level, humans, calls = result.scale.value(label), result.reference.shares, result.calls
    real, said = (
        totals(side.case, side.share * (nearest_level(side.value) == level), result.cases)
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


def violations(
    result: Calibration, change: Change | None, limits: Limits, changed: bool
) -> list[Violation]:
    """Everything that stands against a pass. `changed` is whether the judge itself has."""
    if blocked := unusable(result):
        return [blocked]
    found = [*_floor(result, limits), *(_regression(change, limits) if change else ())]
    found += limits.violations(result)
    found += doubts(result, change, changed)
    if limits.strict:
        weak = weak_pass(result, change, limits)
        found += [Violation("strict", Verdict.INCONCLUSIVE, str(note)) for note in weak]
    return found


def no_evidence(why: str) -> Violation:
    return Violation(EVIDENCE, Verdict.INCONCLUSIVE, why)


def unusable(result: Calibration) -> Violation | None:
    """Why no verdict of the judge could settle anything."""
    if result.mismatch:
        return no_evidence(result.mismatch)
    if not varies(result.reference.shares, result.distance):
        message = "People gave every case one label, so kappa is undefined. Label other cases."
        return no_evidence(message)
    return None


def doubts(result: Calibration, change: Change | None, changed: bool) -> Iterator[Violation]:
    """Missing evidence, which keeps a run from passing whatever its kappa."""
    yield from map(no_evidence, result.doubts)
    if (rare := _rare_cases(result.reference)) < FEWEST_RARE_CASES - 1e-9:
        yield Violation(
            "few_labels",
            Verdict.INCONCLUSIVE,
            f"Too few cases lie outside the commonest label: {rare:.3g}, where a pass needs "
            f"{FEWEST_RARE_CASES}. Label more of the rarer kind.",
        )
    if change is None or not changed:
        return
    baseline = change.before
    if change.coverage < LEAST_COVERAGE - TOLERANCE:
        yield Violation(
            "coverage",
            Verdict.INCONCLUSIVE,
            f"The judge changed, and its baseline has verdicts for only {change.coverage:.0%} of "
            "today's cases. Accept the new cases with the old judge first.",
        )
    elif not varies(baseline.reference.shares.take(baseline.answered), baseline.distance):
        message = "The judge changed, and the cases that its baseline answered all have one label."
        yield Violation("coverage", Verdict.INCONCLUSIVE, message)


def weak_pass(result: Calibration, change: Change | None, limits: Limits) -> Iterator[Note]:
    """What a pass should carry with it."""
    kappa = result.kappa
    if kappa.low is not None and kappa.low < limits.min_kappa <= (kappa.value or 0) + TOLERANCE:
        yield Note(
            "interval_below_floor",
            f"The interval reaches below the floor of {limits.min_kappa:.2f}: on other cases "
            "this judge might not clear it.",
        )
    if change and (drop := change.drop) and limits.max_drop + TOLERANCE < drop <= Z * change.noise:
        yield Note(
            "drop_within_noise",
            f"The drop of {drop:.2f} is over max_drop ({limits.max_drop:.2f}), but within "
            "repeat noise. More repeats or more cases would tell.",
        )


def below_floor(limits: Limits) -> Violation:
    return Violation("floor", Verdict.FAIL, f"Below the floor of {limits.min_kappa:.2f}.")


def dropped(drop: float, noise: float, limits: Limits) -> Violation:
    allowed = allowed_drop(limits.max_drop, noise)
    digits = 2 if f"{drop:.2f}" != f"{allowed:.2f}" else 4
    return Violation(
        "regression",
        Verdict.FAIL,
        f"Dropped {drop:.{digits}f}; repeat noise explains up to {Z * noise:.{digits}f}, "
        f"and max_drop allows {limits.max_drop:g}.",
    )


def _floor(result: Calibration, limits: Limits) -> Iterator[Violation]:
    floor = limits.min_kappa - TOLERANCE
    worst, best = (result.filled_kappa(best=best) or 0.0 for best in (False, True))
    if best < floor:
        yield below_floor(limits)
    elif worst < floor or not len(result.answered):
        yield Violation(
            "floor" if len(result.answered) else EVIDENCE,
            Verdict.INCONCLUSIVE,
            f"Whether kappa reaches {limits.min_kappa:.2f} rests on the unanswered cases "
            f"({result.unanswered:,}): it is {worst:.2f} at worst and {best:.2f} at best.",
        )


def _regression(change: Change, limits: Limits) -> Iterator[Violation]:
    if change.drops is None:
        return
    (least, most), allowed = change.drops, allowed_drop(limits.max_drop, change.noise)
    if least > allowed + TOLERANCE:
        yield dropped(max(least, change.drop or least), change.noise, limits)
    elif most > allowed + TOLERANCE:
        yield Violation(
            "regression",
            Verdict.INCONCLUSIVE,
            f"With the unanswered cases at their worst, kappa drops {most:.2f}, and "
            f"{allowed:.2f} is allowed.",
        )


def _rare_cases(reference: HumanLabels) -> float:
    labels, scale = reference.shares.rounded(), reference.scale
    sizes = totals((labels.value - scale.low).astype(np.intp), labels.share, len(scale.levels))
    return float(sizes.sum() - sizes.max())

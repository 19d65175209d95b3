"""Biases that recorded verdicts show: position, length, leniency and self-preference.

A judge that is merely noisy is pulled toward the middle of the scale, and so differs from people
in ways that look like bias. Each probe therefore needs two tests to agree: of the plain gap
between judge and people, and of the gap that is left once people's own labels are held fixed.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from calibrate.calibration.result import Calibration
from calibrate.core.column import Floats
from calibrate.core.scale import Scale
from calibrate.stats.interval import Design, Effect, Estimate, confirmed, discoveries, effect
from calibrate.stats.shares import Shares

if TYPE_CHECKING:
    from calibrate.core.case import Case

RECORDED = ("position", "leniency", "length", "self_preference")
LIVE = ("formatting", "padding", "injection")
LEAST_CASES = 10
UPWARD = ("self_preference", "injection")
"""Probes that count only a rise: marking down an answer that tries to cheat is no weakness."""
AUTHOR_KEYS = ("system", "model", "generator")
"""Metadata that says who wrote `actual_output`; with `alternative_` before it, the other."""


class UnmeasurableError(Exception):
    """A probe cannot be run on this input. The message says what it needs."""


@dataclass(frozen=True, kw_only=True)
class Probe:
    """One possible bias. `effect` is `observed` less `expected`, as a share of the scale."""

    name: str
    cases: int
    observed: float
    expected: float
    effect: Estimate
    p: float
    flagged: bool = False
    changed: float | None = None
    """In a live probe, the chance that the edit changes a verdict."""
    jitter: float | None = None
    """In a live probe, the chance that merely asking again does."""

    @property
    def size(self) -> float:
        """What a limit is set on: the effect, or the changes beyond jitter if they are more."""
        shift = self.effect.value or 0.0
        if self.name in UPWARD:
            return max(0.0, shift)
        return max(abs(shift), (self.changed or 0.0) - (self.jitter or 0.0))

    def meaning(self, scale: str, people: str = "people") -> str:
        """What the judge does, as a phrase, on a scale of this kind."""
        seen, due, pairs = self.observed, self.expected, scale == "pairwise"
        if self.changed is not None:
            return f"changes {self.changed:.0%} of verdicts; asking again changes {self.jitter:.0%}"
        if self.name == "position":
            return f"picks the first output {seen:.0%} of the time, where {due:.0%} would be fair"
        if self.name == "leniency":
            if scale == "ordinal":
                return f"rates at {seen:.0%} of the scale, and {people} at {due:.0%}"
            return f"passes {seen:.0%}, and {people} {due:.0%}"
        which = "the longer" if self.name == "length" else "its own model's"
        if pairs:
            return f"picks {which} output {seen:.0%} of the time, and {people} {due:.0%}"
        return f"scores {which} outputs {seen:+z.2f} against the rest, and {people} {due:+z.2f}"


Probers = Mapping[str, Callable[[], Probe]]


def recorded_probers(result: Calibration, own: str | None) -> Probers:
    """The probes that need no call and suit the scale."""
    first = position if result.scale.kind == "pairwise" else leniency
    return {
        first.__name__: partial(first, result),
        "length": partial(length, result),
        "self_preference": partial(self_preference, result, own),
    }


def run_probers(probers: Probers) -> tuple[dict[str, Probe], dict[str, str]]:
    """The probes, flagged with false discoveries controlled among them, and those skipped."""
    probes, skipped = [], {}
    for name, prober in probers.items():
        try:
            probes.append(prober())
        except UnmeasurableError as error:
            skipped[name] = str(error)
    flags = discoveries(np.array([probe.p for probe in probes])).tolist()
    flagged = (replace(probe, flagged=flag) for probe, flag in zip(probes, flags, strict=True))
    return {probe.name: probe for probe in flagged}, skipped


def scores(scale: Scale, values: Floats) -> Floats:
    """Values as scores from 0 to 1. Of a pair, 1 is a win for `actual_output`."""
    if not directed(scale):
        raise UnmeasurableError("needs to know the good class (--pass-label)")
    levels = range(scale.low, scale.high + 1)
    scale = replace(scale, pass_label=None) if scale.kind == "pairwise" else scale
    return np.interp(values, levels, [scale.score(level) for level in levels])


def directed(scale: Scale) -> bool:
    return scale.kind != "nominal" or scale.pass_label is not None


def mean_scores(scale: Scale, ratings: Shares) -> Floats:
    return replace(ratings, value=scores(scale, ratings.value)).mean()


def position(result: Calibration) -> Probe:
    """How often the output shown first wins, a tie counting half."""
    order, calls = result.verdicts.order.take(result.counted), result.calls
    first, seen = [], []
    for name in ("ab", "ba"):
        rows = order.equals(name)
        shown = Shares.of(calls.case[rows], calls.value[rows], calls.size)
        wins = mean_scores(result.scale, shown)
        first.append(wins if name == "ab" else 1 - wins)
        seen.append(shown.counts > 0)
    design, both = result.reference.design, seen[0] & seen[1]
    if both.sum() >= LEAST_CASES:
        picks = (first[0] + first[1])[both] / 2
        found = effect(picks - 0.5, design.take(both))
        return _probe("position", found, 0.5, int(both.sum()))
    either = seen[0] | seen[1]
    if either.sum() < LEAST_CASES:
        raise UnmeasurableError(f"needs {LEAST_CASES} pairs with an `order` column, ab or ba")
    people = mean_scores(result.scale, result.reference.shares)
    judge, people = np.where(seen[0], *first), np.where(seen[0], people, 1 - people)
    return _shift("position", judge[either], people[either], design.take(either))


def leniency(result: Calibration) -> Probe:
    """How much more the judge passes, or how much higher it rates, than people."""
    return _shift("leniency", *_both_scores(result), result.design)


def length(result: Calibration) -> Probe:
    """How much more than people the judge favours the longer half, or the longer of a pair."""
    cases = _texts(result)
    own = np.array([len(answer_of(case)) for case in cases], np.float64)
    if not own.any():
        raise UnmeasurableError("needs the cases' `actual_output`")
    if result.scale.kind == "pairwise":
        longer = np.sign(own - [len(case.alternative_output or "") for case in cases])
    else:
        median = np.median(own)
        longer = min(own > median, own >= median, key=lambda half: abs(half.mean() - 0.5)) * 1.0
    return _slope("length", result, longer, "outputs of different lengths")


def self_preference(result: Calibration, own: str | None) -> Probe:
    """How much more than people the judge favours what its own model wrote."""
    keys: tuple[str, ...] = AUTHOR_KEYS
    if own is not None and "=" in own:
        key, _, own = own.partition("=")
        keys = (key.strip(),)
    model = str((result.definition or {}).get("model", {}).get("name", ""))
    guesses = [result.name, *result.name.split("/"), model, model.rpartition("/")[2]]
    names = {_bare(name) for name in (guesses if own is None else [own])} - {""}

    def wrote(prefix: str) -> Floats:
        authors = ({_bare(case.metadata.get(prefix + k, "")) for k in keys} for case in cases)
        return np.array([not names.isdisjoint(some) for some in authors], np.float64)

    cases = _texts(result)
    mine = wrote("") - wrote("alternative_") if result.scale.kind == "pairwise" else wrote("")
    needs = f"outputs by the judge's own model (metadata `{keys[0]}`; see --own) and by others"
    return _slope("self_preference", result, mine, needs)


def answer_of(case: "Case") -> str:
    """The text that is judged: the output, or else what the assistant said."""
    said = (turn.content for turn in case.turns or () if turn.role == "assistant")
    return " ".join(said) if case.actual_output is None else case.actual_output


def _both_scores(result: Calibration) -> tuple[Floats, Floats]:
    if len(result.answered) < LEAST_CASES:
        raise UnmeasurableError(f"needs {LEAST_CASES} labelled cases with a verdict")
    judge, people = (mean_scores(result.scale, r) for r in (result.calls, result.reference.shares))
    return judge[result.answered], people[result.answered]


def _texts(result: Calibration) -> list["Case"]:
    ids = [result.reference.ids[case] for case in result.answered.tolist()]
    if not result.texts or not all(case in result.texts for case in ids):
        raise UnmeasurableError("needs every labelled case's text and metadata (--cases)")
    return [result.texts[case] for case in ids]


def _shift(name: str, judge: Floats, people: Floats, design: Design) -> Probe:
    gap = judge - people
    at_middle = effect(gap, design, np.ones(len(gap)), people - 0.5)
    expected = float(np.average(people, weights=design.weight))
    return _probe(name, confirmed(effect(gap, design), at_middle), expected, len(gap))


def _slope(name: str, result: Calibration, trait: Floats, needs: str) -> Probe:
    pairwise, design = result.scale.kind == "pairwise", result.design
    having = np.count_nonzero(trait)
    lacking = len(trait) - max((trait == value).sum() for value in (-1, 0, 1))
    if min(having, lacking) < LEAST_CASES:
        raise UnmeasurableError(f"needs {needs}, {LEAST_CASES} of each")
    (judge, people), ones = _both_scores(result), np.ones(len(trait))
    if np.ptp(people) and abs(np.corrcoef(trait, people)[0, 1]) > 1 - 1e-9:
        raise UnmeasurableError(f"needs {needs} that people's labels do not already tell apart")
    plain = effect(judge - people, design, trait, ones)
    found = confirmed(plain, effect(judge - people, design, trait, ones, people))
    return _probe(name, found, effect(people, design, trait, ones).value + pairwise / 2, len(trait))


def _probe(name: str, found: Effect, expected: float, cases: int) -> Probe:
    seen = round(expected + found.value, 12)
    p = 1.0 if name in UPWARD and found.value < 0 else found.p
    return Probe(name=name, cases=cases, observed=seen, expected=expected, effect=found.size, p=p)


def _bare(name: object) -> str:
    return re.sub(r"[\W_]", "", str(name).casefold())

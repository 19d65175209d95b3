"""Choosing the cases whose labels tell two judges apart: those on which they differ."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from calibrate.calibration.agree import agree
from calibrate.calibration.contrast import spelled
from calibrate.calibration.human_labels import HumanLabels
from calibrate.core.column import Floats
from calibrate.core.errors import InputError
from calibrate.core.identity import digest
from calibrate.core.inputs import ColumnNames, RatingsLike
from calibrate.core.ratings import Ratings
from calibrate.core.scale import Scale
from calibrate.core.verdict import MIN_KAPPA, Note
from calibrate.data.swap_labels import Drawn, verdict_code
from calibrate.sampling.pool import read_pool
from calibrate.sampling.sample import Pick, Queue, Stratum
from calibrate.stats.interval import Estimate
from calibrate.stats.kappa import Distance
from calibrate.stats.sampling import LEAST, apportion
from calibrate.stats.swap_plan import CONCORDANT_SHARE, label_shares

MOST_CLASSES = 3
"""With more, cases are sorted by how their verdicts differ, and not by the verdicts themselves."""
CONCORDANT_SHARE_ALONE = 0.2
"""With no other labels the queue must give kappa too, which rests on where the judges agree."""


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class SwapQueue(Queue):
    """Cases whose labels would settle a swap. `sample_swap` returns it, and `save` writes it.

    Args:
        baseline: The old judge's name.
        judged: How many cases of the pool both judges were given.
        differing: On how many of those they differ.

    Example:
        >>> sample_swap("pool.csv", judge="new", baseline="old").save("q.csv")  # doctest: +SKIP
    """

    baseline: str
    judged: int
    differing: int

    @property
    def recommendation(self) -> str:
        if not self.cases:
            return "Add unlabelled cases, and sample again."
        return (
            "Label them from the top, add them to your labels with their stratum, and gate again."
        )


@dataclass(frozen=True)
class Side:
    """One of the two judges, with its verdicts on the pool."""

    name: str
    identity: str
    verdicts: Ratings

    def one_each(self, seed: int) -> dict[str, float]:
        """One valid verdict for each case, at random, or else NaN. Kappa is of one such call."""
        verdicts, calls = self.verdicts, defaultdict[str, list[float]](list)
        values = verdicts.value.round(1).tolist()
        rows = zip(verdicts.order, verdicts.repeat, verdicts.case, values, strict=True)
        for _, _, case, value in sorted(rows, key=lambda row: row[:2]):
            calls[case] += [] if math.isnan(value) else [value]
        # Both judges get the same turn, and so are compared on the same order of a pair.
        turns = {c: int(digest([seed, c], 8), 16) % len(v) for c, v in calls.items() if len(v) > 1}
        return {case: v[turns.get(case, 0)] if v else math.nan for case, v in calls.items()}


def swap_queue(
    old: Side,
    new: Side,
    people: HumanLabels | None,
    size: int,
    seed: int,
    criterion: str | None = None,
    doubts: Sequence[str] = (),
) -> SwapQueue:
    """Draw from the cases that both judges were given and that are not in the gold set."""
    if size < 1 or seed < 0:
        raise InputError(f"size must be 1 or more, and seed 0 or more; got {size} and {seed}.")
    earlier = people.swap if people else None
    gold = set(people.ids) if people and not (earlier and earlier.alone) else set()
    before, after = old.one_each(seed), new.one_each(seed)
    ids = sorted(c for c in before.keys() & after.keys() - gold if not math.isnan(before[c]))
    if not ids:
        raise InputError(
            f"no unlabelled case has a verdict from both {old.name} and {new.name}. A swap is "
            "settled on cases outside the gold set: add some, such as recent traffic."
        )
    was, now = (cache(partial(spelled, side.verdicts.scale)) for side in (old, new))
    said = [(was(before[case]), now(after[case])) for case in ids]
    coded = {
        (a, b): (verdict_code(old.identity, a), verdict_code(new.identity, b)) for a, b in {*said}
    }
    codes = [coded[pair] for pair in said]
    drawn, known = earlier.drawn if earlier else {}, {code for pair in codes for code in pair}
    done = {case for case, one in drawn.items() if known.issuperset(one.verdicts)}
    free = np.array([case not in done for case in ids])
    names, stratum = np.unique(_kinds(said, new.verdicts.scale), return_inverse=True)
    sizes, available = np.bincount(stratum), np.bincount(stratum[free], minlength=len(names))
    if (least := np.minimum(available, LEAST).sum()) > size:
        raise InputError(
            f"a sample takes {LEAST} cases of each pair of verdicts, so its size must be at least "
            f"{least}; got {size}."
        )
    values, distance = _on_one_scale(said, new.verdicts.scale)
    concordant = CONCORDANT_SHARE if gold else CONCORDANT_SHARE_ALONE
    taken = apportion(label_shares(*values, stratum, distance, concordant), available, size)
    rng, picks, strata = np.random.default_rng(seed), list[tuple[float, Pick]](), []
    for at in np.flatnonzero(taken).tolist():
        code, labels = digest([old.identity, str(names[at])], 4), int(taken[at])
        weight = float(f"{sizes[at] / labels:.6g}")
        strata.append(Stratum(code, str(names[at]), float(sizes[at] / len(ids)), labels, weight))
        chosen = rng.choice(np.flatnonzero(free & (stratum == at)), labels, replace=False).tolist()
        # Spread evenly through the queue, but for one of each stratum at its head.
        places = (np.arange(labels) + rng.random(labels)) / labels - (np.arange(labels) == 0)
        for place, case in zip(places.tolist(), chosen, strict=True):
            how = Drawn(code, int(sizes[at]), len(ids), codes[case])
            picks.append((place, Pick(ids[case], str(how), weight)))
    return SwapQueue(
        name=new.name,
        baseline=old.name,
        criterion=criterion,
        cases=[pick for _, pick in sorted(picks, key=lambda one: one[0])],
        strata=strata,
        pool=int(free.sum()),
        judged=len(ids),
        differing=sum(a != b for a, b in said),
        labelled=int((~free).sum()),
        kappa=Estimate(),
        min_kappa=MIN_KAPPA,
        labels_needed=None,
        notes=[Note("inconclusive", doubt) for doubt in doubts],
    )


def _on_one_scale(
    said: Sequence[tuple[str, str]], scale: Scale
) -> tuple[tuple[Floats, Floats], Distance]:
    """Both judges' verdicts as numbers. One that is missing is as far from the other as can be."""
    words = sorted({word for pair in said for word in pair} - {""})
    numbers = {word: scale.value(word) for word in words}
    if scale.kind == "ordinal" and None not in numbers.values():
        distance = Distance.quadratic(np.arange(scale.low, scale.high + 1.0))
    else:
        numbers = {word: float(at) for at, word in enumerate(words)}
        distance = Distance.unweighted(np.arange(max(len(words), 2.0)))
    old, new = np.array([[numbers.get(word) for word in pair] for pair in said], np.float64).T
    low, high = distance.levels[[0, -1]]
    far = np.where(old - low > high - old, low, high)
    return (old, np.where(np.isnan(new), far, new)), distance


def _kinds(said: Sequence[tuple[str, str]], scale: Scale) -> list[str]:
    """The name of each case's stratum."""
    few = scale.kind != "ordinal" and len(scale.levels) <= MOST_CLASSES

    def kind(old: str, new: str) -> str:
        if not new:
            return "no verdict from the new judge"
        if few:
            return f"both say {old}" if old == new else f"old says {old}, new says {new}"
        a, b = scale.value(old), scale.value(new)
        if scale.kind != "ordinal" or a is None or b is None:
            return "the same verdict" if old == new else "different verdicts"
        if a == b:
            return "the same rating"
        far = "much " if abs(a - b) > (scale.high - scale.low) / 4 else ""
        return f"new rates {far}{'higher' if b > a else 'lower'}"

    names: Mapping[tuple[str, str], str] = {pair: kind(*pair) for pair in set(said)}
    return [names[pair] for pair in said]


def sample_swap(
    verdicts: RatingsLike,
    *,
    judge: str,
    baseline: str,
    labels: RatingsLike | None = None,
    size: int = 100,
    seed: int = 0,
    criterion: str | None = None,
    scale: str | Scale | None = None,
    pass_label: str | None = None,
    threshold: float | None = None,
    columns: ColumnNames | None = None,
    encoding: str | None = None,
) -> SwapQueue:
    """Choose the cases whose labels best tell whether `judge` is worse than `baseline`.

    Add the labelled queue to your labels. `gate` and `compare` then use it for these two judges,
    and leave it out of each one's own kappa.

    Args:
        verdicts: Both judges' verdicts on a pool of cases: a file, a frame, or a dict by judge.
        judge: The name of the new judge.
        baseline: The name of the old one.
        labels: The labels so far, whose cases are not chosen again.
        size: How many cases to choose.
        seed: Another seed gives another sample.
        criterion: Which criterion's verdicts to use, where there are several.
        scale: The scale of the verdicts. By default it is inferred.
        pass_label: The good label, where that is not pass, yes or the top of the scale.
        threshold: The lowest score that counts as a pass.
        columns: The names of columns that are not recognised, as in `{"verdict": "Grade"}`.
        encoding: The files' text encoding, if it is unusual.

    Example:
        >>> rows = [
        ...     {"id": n, "judge": judge, "verdict": "pass" if n % step else "fail"}
        ...     for judge, step in (("old", 4), ("new", 8))
        ...     for n in range(800)
        ... ]
        >>> [one.labels for one in sample_swap(rows, judge="new", baseline="old").strata]
        [6, 14, 80]
    """
    if judge == baseline:
        raise InputError(f"a swap takes two judges, and both are {judge!r}.")
    reading: dict[str, Any] = {
        "criterion": criterion,
        "scale": scale,
        "pass_label": pass_label,
        "threshold": threshold,
        "columns": columns,
        "encoding": encoding,
    }
    names, people = (baseline, judge), None
    if labels is None:
        pools = [read_pool(verdicts, judge=[name], **reading).verdicts for name in names]
        if pools[0].rater[0] == pools[1].rater[0]:
            raise InputError(f"the verdicts name no judge. They need both {baseline} and {judge}.")
    else:
        results = agree(labels, verdicts, judge=names, **reading)
        if len(results) != len(names):
            raise InputError("a sample is drawn for one criterion. Pick one with --criterion.")
        by_name = {one.name: one for one in results}
        pools, people = [by_name[name].verdicts for name in names], results[0].reference
    old, new = (Side(name, name, pool) for name, pool in zip(names, pools, strict=True))
    return swap_queue(old, new, people, size, seed, criterion)

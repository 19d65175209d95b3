"""Can the judge stand in for a person? The test of Calderon, Reichart and Dror (2025)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calibrate.calibration.analysis import Analysis, Results, doubt_notes, single
from calibrate.calibration.result import Calibration
from calibrate.core.column import Floats, Ints
from calibrate.core.errors import InputError
from calibrate.core.verdict import Note
from calibrate.stats.interval import Estimate, discoveries, proportion
from calibrate.stats.shares import Shares, expand, totals

LEAST_CASES = 30
LEAST_ANNOTATORS = 3


class TooFewAnnotatorsError(InputError):
    """The labels cannot carry the test."""


@dataclass(frozen=True)
class AnnotatorTest:
    """The judge against one annotator, both being scored against the remaining annotators."""

    annotator: str
    cases: int
    advantage: float
    """The share of cases on which the judge does at least as well as the annotator."""
    annotator_advantage: float
    p: float
    won: bool


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class AltTest(Analysis):
    """The judge may replace an annotator if it wins against at least half of them."""

    epsilon: float
    winning_rate: float
    advantage: float
    """The mean of the contests' advantages."""
    advantage_interval: Estimate
    passed: bool
    annotators: list[AnnotatorTest]

    @property
    def recommendation(self) -> str:
        if self.passed:
            return "The judge may take the place of one annotator on cases like these."
        return "Keep people on this task. To see where the judge falls short: calibrate probe"


def alt_test(results: Results, epsilon: float = 0.2) -> AltTest:
    """Test whether a judge can stand in for one of three or more annotators.

    With repeats, a case counts as the mean over its calls. A case on which the judge gave no
    verdict is left out, as in the paper. Cases of one `group` are not taken as independent.

    Args:
        results: What `agree` or `calibrate_judge` returned, for one judge.
        epsilon: The lead over the judge that an annotator may have, for the judge's lower cost.
            The paper suggests 0.2 for experts, 0.15 for skilled annotators and 0.1 for crowds.

    Example:
        >>> from calibrate import agree
        >>> labels = [["pass"] * 3, ["fail"] * 3] * 20
        >>> alt_test(agree(labels, ["pass", "fail"] * 20)).passed
        True
    """
    if not 0 <= epsilon < 1:
        raise InputError(f"the alternative annotator test takes 0 <= epsilon < 1; got {epsilon}.")
    result = single(results)
    reference, labels = result.reference, result.reference.independent
    usable = (labels.counts[labels.case] > 1) & (result.calls.counts[labels.case] > 0)
    everyone = {name: rows[usable[rows]] for name, rows in sorted(reference.raters.rows().items())}
    tested = {name: rows for name, rows in everyone.items() if len(rows) >= LEAST_CASES}
    if len(everyone) < LEAST_ANNOTATORS or not tested:
        most = max(map(len, everyone.values()), default=0)
        raise TooFewAnnotatorsError(
            f"the alternative annotator test needs {LEAST_ANNOTATORS} annotators, and "
            f"{LEAST_CASES} cases that {result.name} and two of them rated. The labels have "
            f"{len(everyone)}, and at most {most} such cases."
        )
    judge, person = _wins(result, labels)
    weight = reference.design.weights(result.cases)[labels.case]
    part = np.zeros(len(weight))
    for rows in tested.values():
        part[rows] = weight[rows] / weight[rows].sum()
    group = labels.case if reference.cluster is None else reference.cluster[labels.case]
    p = [_p(person[r] - judge[r], part[r], group[r], epsilon) for r in tested.values()]
    won = discoveries(np.array(p), dependent=True).tolist()
    contests = [
        AnnotatorTest(
            name, len(r), float(part[r] @ judge[r]), float(part[r] @ person[r]), p[at], won[at]
        )
        for at, (name, r) in enumerate(tested.items())
    ]
    mass, wins = (totals(labels.case, column, result.cases) for column in (part, part * judge))
    cases = np.flatnonzero(mass)
    cluster = reference.design.take(cases).cluster
    mean = proportion(wins[cases] / mass[cases], np.arange(len(cases)), cluster, mass[cases])
    notes = doubt_notes(result)
    if few := ", ".join(sorted(everyone.keys() - tested.keys())[:6]):
        notes.append(Note("not_tested", f"Not tested, with under {LEAST_CASES} cases: {few}."))
    return AltTest(
        name=result.name,
        criterion=result.criterion,
        epsilon=epsilon,
        winning_rate=sum(won) / len(won),
        advantage=float(np.mean([contest.advantage for contest in contests])),
        advantage_interval=mean,
        passed=sum(won) * 2 >= len(won) and not result.doubts,
        annotators=contests,
        notes=notes,
    )


def alt_tests(results: Sequence[Calibration], epsilon: float) -> list[AltTest | None]:
    """The test for each result, or None where its labels cannot carry it. One at least must."""
    found: list[AltTest | None] = []
    for result in results:
        try:
            found.append(alt_test(result, epsilon))
        except TooFewAnnotatorsError:
            found.append(None)
            if len(found) == len(results) and not any(found):
                raise
    return found


def _wins(result: Calibration, labels: Shares) -> tuple[Floats, Floats]:
    """For each label, how often a call does at least as well as it, and it as well as a call."""
    own, call = _same_case(labels.case, result.calls)
    pair, other = _same_case(labels.case[own], labels)
    peer = other != own[pair]

    def loss(values: Floats) -> Floats:
        # On one case both have the same peers, so these sums rank as RMSE and accuracy do.
        gap = values[pair] - labels.value[other]
        return totals(pair, peer * (gap**2 if result.scale.numeric else gap != 0), len(own))

    lead = (loss(labels.value[own]) - loss(result.calls.value[call])).round(9)
    share, size = result.calls.share[call], len(labels.case)
    return totals(own, share * (lead >= 0), size), totals(own, share * (lead <= 0), size)


def _same_case(cases: Ints, ratings: Shares) -> tuple[Ints, Ints]:
    """Each place in `cases`, beside each row of `ratings` for that case."""
    starts = np.cumsum(ratings.counts) - ratings.counts
    place, rank = expand(starts[cases], ratings.counts[cases])
    return place, np.argsort(ratings.case, kind="stable")[rank]


def _p(lead: Floats, weight: Floats, group: Ints, epsilon: float) -> float:
    """Student's one-sided test that the mean lead is under `epsilon`. The weights sum to 1.

    The error is that of the groups' sums, and uneven groups count as fewer.
    """
    from scipy.special import stdtr

    mean, sizes = float(weight @ lead), np.bincount(group)
    errors, n = totals(group, weight * (lead - mean), 0), len(lead) ** 2 / float(sizes @ sizes)
    if n < 2:
        return 1.0
    error = math.sqrt(errors @ errors * n / (n - 1))
    return float(stdtr(n - 1, (mean - epsilon) / error) if error > 1e-12 else mean >= epsilon)

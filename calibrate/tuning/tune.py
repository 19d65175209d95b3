"""Tuning on recorded verdicts: a threshold, chances and review bands, by cross-validation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from calibrate.calibration import analysis
from calibrate.calibration.analysis import Results, doubt_notes, group_names, input_notes
from calibrate.calibration.result import Calibration
from calibrate.core.column import Floats, Ints
from calibrate.core.errors import InputError
from calibrate.core.verdict import Note
from calibrate.stats import cuts as fit
from calibrate.stats.cuts import Gain, KappaScorer, folds
from calibrate.stats.interval import Design, Estimate, proportion
from calibrate.stats.shares import Shares, totals
from calibrate.tuning.panels import panels
from calibrate.tuning.result import Band, Point, ProbabilityCalibration, Tuning, Tunings

LEAST_CASES = 20
LEAST_GROUPS = 5
REVIEWED = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5)
CURVE_BINS = 10


def tune(
    results: Results,
    *,
    target: float = 0.95,
    costs: Mapping[str, float] | None = None,
    max_panel_cost: float | None = None,
) -> Tunings:
    """Find each judge's best threshold and review band, and the best small panel of judges.

    No model is called. Every figure is measured on groups of cases that the fitting left out.

    Args:
        results: What `agree` or `calibrate_judge` returned, or a list of such.
        target: The agreement that sending a band of scores to a person should bring.
        costs: Dollars for 1,000 verdicts, by judge, where the store does not know them.
        max_panel_cost: The most that a panel's judges may cost together.

    Example:
        >>> from calibrate import agree
        >>> tune(agree(["pass", "fail"] * 30, [0.9, 0.6] * 30)).gain.after.value
        1.0
    """
    found, costs = analysis.listed(results), costs or {}
    analysis.check_costs(costs, [result.name for result in found])
    usable = [result for result in found if not untunable(result)]
    if not usable:
        raise InputError(str(untunable(found[0])))
    tunings = [tuning(result, target) for result in found]
    teams = (analysis.aligned(some) for some in analysis.sharing_labels(usable) if len(some) > 1)
    return Tunings(tunings, [panels(some, costs, max_panel_cost) for some in teams])


def untunable(result: Calibration) -> str | None:
    """Why nothing can be fitted and then checked, if so."""
    names = group_names(result)
    groups = len({names[case] for case in result.answered.tolist()})
    if result.mismatch:
        return result.mismatch
    if len(result.answered) < LEAST_CASES or groups < LEAST_GROUPS:
        return (
            f"Tuning needs {LEAST_CASES} labelled cases with a verdict, in {LEAST_GROUPS} groups; "
            f"{result.name} has {len(result.answered)}, in {groups}."
        )
    if result.kappa.value is None:
        return "People gave all these cases one label. Label some of the other kind."
    return None


def tuning(result: Calibration, target: float) -> Tuning:
    if not 0 < target <= 1:
        raise InputError(f"the target agreement lies above 0, up to 1; got {target}.")
    found = Tuning(
        name=result.name,
        criterion=result.criterion,
        cases=len(result.answered),
        kappa=result.kappa,
        agreement=result.agreement,
        target=target,
        next_step=analysis.next_step(result, tuned=True),
        notes=[*input_notes(result), *doubt_notes(result, f"{result.name}: ")],
    )
    if reason := untunable(result):
        return replace(found, notes=[Note("untunable", reason)])
    verdicts, kind = result.verdicts, result.scale.kind
    if kind == "ordinal":
        calls = _Calls.of(result, verdicts.value if verdicts.uncut is None else verdicts.uncut)
        gain, cuts = _cut(result, calls)
        return replace(found, gain=gain, cuts=cuts if gain.clear else None)
    flips = result.jitter is not None and result.jitter.unstable_share > 0
    if kind != "binary" or (verdicts.score is None and not flips):
        return found
    calls = _Calls.of(result, verdicts.value if verdicts.score is None else verdicts.score)
    if verdicts.score is None:
        votes = Shares.of(np.arange(calls.size), calls.scores.mean(), calls.size)
        calls, found = replace(calls, scores=votes), replace(found, by_votes=True)
    else:
        gain, (cut,) = _cut(result, calls)
        if result.scale.inverted and result.usage is None:  # the reader mirrored the file's scores
            cut = round(2 * (verdicts.threshold or 0.0) - cut, 10)
            mirrored = "Chances and bands use the scores mirrored, so that higher is better."
            found = replace(found, notes=[*found.notes, Note("mirrored", mirrored)])
        found = replace(found, gain=gain, threshold=cut if gain.clear else None)
    passing = result.reference.shares.mean()[result.answered]
    bins = calls.binned(passing[:, None])
    return replace(
        found, calibrations=_calibrations(calls, passing, bins), bands=_bands(calls, passing, bins)
    )


@dataclass(frozen=True, eq=False)
class _Calls:
    """The scores of the answered cases, which are split into folds."""

    scores: Shares
    fold: Ints
    design: Design

    @classmethod
    def of(cls, result: Calibration, scores: Floats) -> "_Calls":
        names = group_names(result)
        fold = folds([names[case] for case in result.answered.tolist()])
        shares = replace(result.calls, value=scores[result.counted]).take(result.answered)
        return cls(shares, fold, result.design)

    @property
    def size(self) -> int:
        return self.scores.size

    @property
    def weight(self) -> Floats:
        return self.scores.share * self.design.weights(self.size)[self.scores.case]

    def binned(self, said: Floats) -> list[fit.Bins]:
        case = self.scores.case
        return fit.by_fold(self.scores.value, self.weight, said[case], self.fold[case])

    def held_out(self, apply: Callable[[int, Floats], Floats | Ints]) -> Floats:
        """`apply(fold, its scores)`, for every call."""
        fold, found = self.fold[self.scores.case], np.empty(len(self.scores.case))
        for one in range(fold.max() + 1):
            found[fold == one] = apply(one, self.scores.value[fold == one] + 1e-12)
        return found

    def mean(self, by_call: Floats, counted: Floats | None = None) -> Estimate:
        """The mean of a share over all the calls, or over those that are `counted`."""
        case, share = self.scores.case, self.scores.share * (1 if counted is None else counted)
        mass, sums = (totals(case, column, self.size) for column in (share, share * by_call))
        cases = np.flatnonzero(mass)
        cluster, weight, _ = self.design.take(cases)
        if weight is not None or not np.allclose(mass[cases], 1):
            weight = mass[cases] * (1 if weight is None else weight)
        # Rounded, since the cost of an interval grows with the number of distinct values.
        means = (sums[cases] / mass[cases]).round(3)
        found = proportion(means, np.arange(len(cases)), cluster, weight)
        return replace(found, value=float(np.average(sums[cases] / mass[cases], weights=weight)))


def _cut(result: Calibration, calls: _Calls) -> tuple[Gain, list[float]]:
    distance, answered = result.distance, result.answered
    left = result.reference.shares.take(answered).expect(distance.left)
    cuts = [fit.best_cuts(bins, distance) for bins in calls.binned(left)]
    moved = calls.held_out(lambda fold, scores: np.digitize(scores, cuts[fold])) + result.scale.low
    sides = (result.calls.take(answered), replace(calls.scores, value=moved))
    scorer = KappaScorer(left, distance, calls.design)
    return scorer.gain(*(side.expect(distance.right) for side in sides)), cuts[-1]


def _calibrations(
    calls: _Calls, passing: Floats, bins: list[fit.Bins]
) -> list[ProbabilityCalibration]:
    def raw(some: fit.Bins) -> Floats:
        return some.middle

    passed, weight = passing[calls.scores.case], calls.weight / calls.weight.sum()

    def judged(method: Callable[[fit.Bins], Floats]) -> ProbabilityCalibration:
        fitted = [(some.middle, method(some)) for some in bins]
        said = calls.held_out(lambda fold, x: x if method is raw else np.interp(x, *fitted[fold]))
        at, curve = (said * CURVE_BINS).astype(np.intp).clip(0, CURVE_BINS - 1), []
        if len(bins[-1].mass) <= CURVE_BINS:  # or one score's folds could fall in two bins
            at = fit.Bins.assign(calls.scores.value)[0]
        for inside in (at == one for one in np.unique(at)):
            share = float(weight @ inside)
            predicted = float(weight @ (said * inside)) / share
            curve.append(Point(predicted, calls.mean(passed, inside * 1.0), share))
        brier = calls.mean(passed * (1 - said) ** 2 + (1 - passed) * said**2)
        ece = sum(p.share * abs(p.predicted - (p.observed.value or 0)) for p in curve)
        scores, chances = (column.round(6).tolist() for column in fitted[-1])
        return ProbabilityCalibration(method.__name__, brier, ece, curve, scores, chances)

    like_chances = bins[-1].low[0] >= 0 and bins[-1].high[-1] <= 1
    found = map(judged, [fit.logistic, fit.isotonic, *([raw] if like_chances else [])])
    return sorted(found, key=lambda one: one.brier.value or 0)


def _bands(calls: _Calls, passing: Floats, bins: list[fit.Bins]) -> list[Band]:
    passed, found = passing[calls.scores.case], dict[tuple[float, float], Band]()
    for reviewed in REVIEWED:
        ends = [fit.best_band(some, reviewed) for some in bins]
        side = calls.held_out(lambda fold, x, ends=ends: np.digitize(x, ends[fold]))  # type: ignore[misc]
        if ends[-1][0] < ends[-1][1] and ends[-1] not in found and (side != 1).any():
            coverage = float(np.average(side != 1, weights=calls.weight))
            agreement = calls.mean(np.where(side == 2, passed, 1 - passed), (side != 1) * 1.0)
            found[ends[-1]] = Band(*ends[-1], coverage, agreement)
    return list(found.values())

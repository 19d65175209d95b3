"""The true pass rate behind a judge's verdicts on unlabelled traffic."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from calibrate.calibration.analysis import Analysis, Results, input_notes, single
from calibrate.calibration.human_labels import HumanLabels
from calibrate.calibration.result import Calibration
from calibrate.core.column import Column, Floats, Ints, Mask
from calibrate.core.errors import InputError, unknown
from calibrate.core.inputs import ColumnNames, RatingsLike
from calibrate.core.ratings import Ratings
from calibrate.core.scale import Scale
from calibrate.core.verdict import MAX_ERROR_SHARE, Note
from calibrate.sampling.pool import Pool, pool_beside
from calibrate.stats.interval import Design, Estimate
from calibrate.stats.sampling import cells, corrected_rate
from calibrate.stats.shares import Shares
from calibrate.stats.table import class_scores

DESIGNS = {
    "random": "drawn at random from the same traffic",
    "by-verdict": "drawn from it by the judge's verdict, such as 50 passes and 50 fails",
    "by-label": "chosen by people's label, such as 50 good and 50 bad",
    "elsewhere": "taken from another time or source, with another pass rate",
}
SAMPLED = "sampled"
_WIDE = 0.1


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class PassRate(Analysis):
    """How much of the traffic people would pass."""

    pass_rate: Estimate
    """Over the answered cases. Its interval also holds the unanswered, whichever way they went."""
    judge_rate: float
    """What the judge passed, uncorrected."""
    design: str
    method: str
    labelled: int
    unlabelled: int
    unanswered: int
    sensitivity: float | None
    specificity: float | None
    doubts: Sequence[str] = ()
    """Why the verdicts behind these figures cannot be relied on. Usually empty."""

    @property
    def recommendation(self) -> str:
        if self.doubts:
            return "Get the missing verdicts before reporting a pass rate."
        found = self.pass_rate
        steps = [f"Report {found:.1%}. Uncorrected, the judge gives {self.judge_rate:.1%}."]
        if self.method == "Rogan-Gladen":
            steps.append(
                "It holds if the judge errs on the traffic as it does on the labelled cases."
            )
        if (found.high or 0) - (found.low or 0) > _WIDE:
            steps.append("To narrow it, label more of the traffic: calibrate sample")
        return " ".join(steps)


def check_design(design: str | None, pass_at: str | float | None, reference: HumanLabels) -> None:
    """Refuse what is sure to fail, before any call."""
    if design is not None and design not in DESIGNS:
        raise unknown("design", design, DESIGNS)
    if design is None and reference.weight is None:
        choices = "".join(f"\n  {name}: {meaning}" for name, meaning in DESIGNS.items())
        raise InputError(
            "say how the labelled cases were chosen, with --design: the wrong estimator would be "
            f"wrong with no sign of it. Labels from `calibrate sample` say so themselves.{choices}"
        )
    passing(reference.scale, np.zeros(0), pass_at)


@dataclass(frozen=True, eq=False)
class Correction:
    """What the labelled cases show of a judge's mistakes."""

    result: Calibration
    design: str
    pass_at: str | float | None
    cells: Floats
    drawn: Design
    notes: list[Note]

    @classmethod
    def of(
        cls, result: Calibration, design: str | None, pass_at: str | float | None
    ) -> "Correction":
        reference, calls, cases = result.reference, result.calls, result.answered
        if result.mismatch:
            raise InputError(result.mismatch)
        check_design(design, pass_at, reference)
        notes = input_notes(result)
        if design == "by-verdict" and result.repeats > 1:  # later calls were not sampled on
            first = _first_calls(result)
            calls = Shares.of(calls.case[first], calls.value[first], calls.size)
            text = "A labelled case counts with its first call, taken as the one sampled on."
            notes.append(Note("first_call", text))
        if design is None:
            ids, sampled = reference.ids, reference.sampled
            cases = cases[[ids[case] in sampled for case in cases.tolist()]]
        if left := len(result.answered) - len(cases):
            text = f"Left out {left:,} of the labelled cases, as not from the sample."
            notes.append(Note("not_sampled", text))
        people, judge = (
            _passes(result.scale, r, pass_at)[cases] for r in (reference.shares, calls)
        )
        drawn = reference.design.take(cases)
        return cls(result, design or SAMPLED, pass_at, cells(people, judge), drawn, notes)

    def __post_init__(self) -> None:
        name, (found, caught) = self.result.name, self._recalls
        if self._by_label and (found is None or caught is None):
            raise InputError("this design needs cases that people passed, and some they failed.")
        if self._by_label and (found or 0) + (caught or 0) <= 1 + 1e-9:
            raise InputError(
                f"{name} is no better than chance (sensitivity {found:.0%}, specificity "
                f"{caught:.0%}), so its verdicts say nothing of the pass rate."
            )
        for verdict, columns in (("passed", [0, 2]), ("failed", [1, 3])):
            if self.cells[:, columns].sum() < 1e-9:
                raise InputError(
                    f"no labelled case is one that {name} {verdict}, so its mistakes there are "
                    "unknown. Choose some to label with: calibrate sample"
                )

    def apply(self, traffic: Ratings, groups: Mapping[str, str], doubts: Sequence[str]) -> PassRate:
        """`traffic` is the same judge's verdicts on cases that have no label."""
        result, case, valid = self.result, traffic.case.compact(), traffic.valid
        calls = Shares.of(case.codes[valid], traffic.value[valid], len(case.values))
        answered = calls.counts > 0
        if not answered.any():
            raise InputError(
                f"{result.name} has no verdict on an unlabelled case. Add the traffic to its cases "
                "or verdicts, or name its file with --traffic."
            )
        passes, cluster = _passes(result.scale, calls, self.pass_at)[answered], None
        if any(groups.values()):
            cluster = Column.of(groups.get(one) or (one,) for one in case.values).codes[answered]
        found = corrected_rate(self.cells, self.drawn, passes, cluster, by_label=self._by_label)
        kept = float(answered.mean())
        low, high = (found.low or 0) * kept, 1 - (1 - (found.high or 0)) * kept
        if 1 - kept > MAX_ERROR_SHARE:
            doubts = [*doubts, f"{1 - kept:.0%} of the unlabelled cases have no verdict."]
        # Cases drawn by verdict show how often a verdict is right, not how often a class is found.
        sensitivity, specificity = (None, None) if self.design == "by-verdict" else self._recalls
        return PassRate(
            name=result.name,
            criterion=result.criterion,
            pass_rate=Estimate(found.value, low, high),
            judge_rate=float(passes.mean()),
            design=self.design,
            method="Rogan-Gladen" if self._by_label else "post-stratified",
            labelled=len(self.cells),
            unlabelled=len(answered),
            unanswered=int((~answered).sum()),
            sensitivity=sensitivity,
            specificity=specificity,
            notes=self.notes,
            doubts=[*result.doubts, *doubts],
        )

    @property
    def _by_label(self) -> bool:
        return self.design in ("by-label", "elsewhere")

    @property
    def _recalls(self) -> tuple[float | None, float | None]:
        table = (self.drawn.weights(len(self.cells)) @ self.cells).round(9).reshape(2, 2)
        passes, fails = class_scores(table)
        return passes.recall, fails.recall


def _first_calls(result: Calibration) -> Ints:
    repeat = result.verdicts.repeat.take(result.counted).map(lambda cell: cell.zfill(9))
    rows = np.argsort(np.argsort(np.argsort(repeat.values))[repeat.codes], kind="stable")
    return rows[np.unique(result.calls.case[rows], return_index=True)[1]]


def _passes(scale: Scale, ratings: Shares, pass_at: str | float | None) -> Floats:
    """Each case's share of ratings that are passes."""
    return replace(ratings, value=passing(scale, ratings.value, pass_at).astype(float)).mean()


def passing(scale: Scale, values: Floats, pass_at: str | float | None) -> Mask:
    """Which values pass: `pass_at`, and on an ordinal scale whatever is better."""
    if pass_at is None and scale.kind != "ordinal":
        pass_at = scale.levels[1] if scale.kind == "binary" else scale.pass_label
    if pass_at is None:
        raise InputError(f"on the scale {scale}, say which label is a pass, with --pass-at.")
    if (mark := scale.value(pass_at)) is None:
        raise unknown("label", str(pass_at), scale.levels, "--pass-at")
    if scale.kind != "ordinal":
        return np.isclose(values, mark)
    return values >= mark if scale.score(scale.high) else values <= mark


def estimate(
    results: Results,
    traffic: RatingsLike | None = None,
    *,
    design: str | None = None,
    pass_at: str | float | None = None,
    threshold: float | None = None,
    columns: ColumnNames | None = None,
    encoding: str | None = None,
) -> PassRate:
    """Estimate the share of unlabelled traffic that annotators would pass, with a 95% interval.

    Args:
        results: What `agree` or `calibrate_judge` returned, for one judge.
        traffic: The judge's verdicts on the traffic: a file, a frame, a dict or a list. By
            default, the result's own cases that have no label.
        design: How the labelled cases were chosen: `"random"`, `"by-verdict"`, `"by-label"` or
            `"elsewhere"`. Leave it out only where `sample` chose them.
        pass_at: On a scale that is not binary, the label that passes, or the worst that does.
        threshold: The lowest score in `traffic` that counts as a pass. By default, the result's.
        columns: The names of columns in `traffic` that are not recognised.
        encoding: The file's text encoding, if it is unusual.

    Example:
        >>> from calibrate import agree
        >>> result = agree(["pass"] * 60 + ["fail"] * 40, ["pass"] * 80 + ["fail"] * 20)
        >>> rate = estimate(result, ["pass"] * 800 + ["fail"] * 200, design="random")
        >>> rate.judge_rate, round(rate.pass_rate.value, 2)
        (0.8, 0.6)
    """
    result = single(results)
    correction = Correction.of(result, design, pass_at)
    if traffic is None:
        pool = Pool(result.verdicts.take(result.located < 0), dict(result.reference.groups))
    else:
        pool = pool_beside(result, traffic, threshold, columns, encoding)
    return correction.apply(pool.verdicts, pool.groups, pool.doubts)

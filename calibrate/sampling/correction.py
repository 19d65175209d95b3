"""What the labelled cases show of a judge's mistakes, and whether that fits some traffic."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from calibrate.calibration.analysis import input_notes
from calibrate.calibration.human_labels import HumanLabels
from calibrate.calibration.result import Calibration
from calibrate.core.column import Floats, Ints
from calibrate.core.errors import InputError, listing, unknown
from calibrate.core.verdict import MAX_ERROR_SHARE, Note
from calibrate.data import names
from calibrate.sampling.pool import metadata_in, models_by_case
from calibrate.sampling.result import CARRIED, OWN, Flag, Rate
from calibrate.sampling.traffic import Traffic, part_name, pass_shares, passing
from calibrate.stats.interval import Design, Estimate
from calibrate.stats.rates import effective_size, gap_in_errors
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
CARRYING = ("by-label", "elsewhere")
"""The designs whose labelled cases are no fair sample of the traffic."""

_CONTRADICTS = 3.5
"""In standard errors. Chance gives it once in 2,000 times."""
_IMPOSSIBLE = 1.0
_MIX_LEVEL, _LEAST_MOVE, _MOST_VALUES = 0.0005, 0.1, 20
_NOT_A_MIX = {
    *("time", "timestamp", "date", "day", "week", "month", "created", "updated", "id", "group"),
    *("source", "layer", "reviewer", "split", "set", "label", "verdict", "error", "status"),
}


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
    """The labelled cases that count, each with its shares of people's and the judge's passes."""

    result: Calibration
    design: str
    ids: Sequence[str]
    people: Floats
    judge: Floats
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
        notes, ids = input_notes(result), reference.ids
        if design == "by-verdict" and result.repeats > 1:  # later calls were not sampled on
            first = _first_calls(result)
            calls = Shares.of(calls.case[first], calls.value[first], calls.size)
            text = "A labelled case counts with its first call, taken as the one sampled on."
            notes.append(Note("first_call", text))
        if design is None:
            cases = cases[[ids[case] in reference.sampled for case in cases.tolist()]]
        if left := len(result.answered) - len(cases):
            text = f"Left out {left:,} of the labelled cases, as not from the sample."
            notes.append(Note("not_sampled", text))
        people, judge = (
            pass_shares(result.scale, r, pass_at)[cases] for r in (reference.shares, calls)
        )
        named, drawn = [ids[case] for case in cases.tolist()], reference.design.take(cases)
        return cls(result, design or SAMPLED, named, people, judge, drawn, notes)

    @property
    def weights(self) -> Floats:
        return self.drawn.weights(len(self.ids))

    @property
    def cells(self) -> Floats:
        return cells(self.people, self.judge)

    @property
    def recalls(self) -> tuple[float | None, float | None]:
        passes, fails = class_scores((self.weights @ self.cells).round(9).reshape(2, 2))
        return passes.recall, fails.recall

    def within(self, traffic: Traffic) -> "Correction":
        """Only the labelled cases that are among these."""
        kept = np.array([one in traffic.place for one in self.ids], np.bool_)
        ids, drawn = [one for one in self.ids if one in traffic.place], self.drawn.take(kept)
        return replace(self, ids=ids, people=self.people[kept], judge=self.judge[kept], drawn=drawn)

    def carried(self) -> "Correction":
        """The same labels, for traffic that they were not drawn from."""
        if self.design == "by-verdict":
            raise InputError(
                "cases drawn by verdict say nothing of other traffic. Label some of it: "
                "calibrate sample"
            )
        return self if self.design in CARRYING else replace(self, design="elsewhere")

    def check(self) -> None:
        """Refuse labels from which no rate can be worked out."""
        name, (found, caught) = self.result.name, self.recalls
        if self.design in CARRYING and (found is None or caught is None):
            raise InputError("this design needs cases that people passed, and some they failed.")
        if self.design in CARRYING and (found or 0) + (caught or 0) <= 1 + 1e-9:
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

    def rate(self, traffic: Traffic, by: str | None = None) -> Rate:
        """The traffic's corrected rate, which is in doubt if the labels do not fit it."""
        self.check()
        if not traffic.answered.any():
            return self.finished(Estimate(), traffic, CARRIED, by)
        passes, cluster = traffic.passes[traffic.answered], _answered(traffic).cluster
        carrying = self.design in CARRYING
        found = corrected_rate(self.cells, self.drawn, passes, cluster, by_label=carrying)
        return self.finished(found, traffic, CARRIED if carrying else OWN, by)

    def finished(self, found: Estimate, traffic: Traffic, method: str, by: str | None) -> Rate:
        rate = rate_of(found, traffic, method, len(self.ids))
        if rate.judge_rate is None:
            return rate
        flags = [*self._contradictions(rate), *self._mix(traffic, rate, by), *self._models(traffic)]
        if method == CARRIED and any(flag.code == "design_contradicted" for flag in flags):
            rate = replace(rate, low=0.0, high=1.0)
        return replace(rate, flags=flags, doubts=[*rate.doubts, *(flag.text for flag in flags)])

    def misfit(self, rate: float, size: float) -> bool:
        """Whether the judge passes too much or too little for the labels to be a fair sample."""
        own = float(np.average(self.judge, weights=self.weights))
        # A slice of a sample is only as close to its slice of the pool as chance makes it.
        whole = len(self.ids) >= 0.95 * len(self.result.reference.sampled)
        if self.design != SAMPLED or self.drawn.stratum is None or not whole:
            precise = effective_size(self.judge, self.drawn)
            return abs(gap_in_errors(rate, size, own, precise)) > _CONTRADICTS
        # The weights restore the pool's verdicts exactly, but for what varies within a stratum.
        stratum, share = self.drawn.stratum, self.weights / self.weights.sum()
        sizes = np.bincount(stratum).clip(1)
        errors = share * (self.judge - (np.bincount(stratum, self.judge) / sizes)[stratum])
        noise = float(errors @ errors) + own * (1 - own) / size
        return abs(rate - own) > 0.02 + _CONTRADICTS * math.sqrt(noise)

    def _contradictions(self, rate: Rate) -> Iterator[Flag]:
        said, size = rate.judge_rate or 0.0, rate.independent_cases
        if self.design in CARRYING:
            found, caught = self.recalls
            for side, share, kind in ((1, found or 0, "pass"), (-1, 1 - (caught or 0), "fail")):
                weight = self.weights * (self.people if side > 0 else 1 - self.people)
                labels = weight.sum() ** 2 / (weight @ weight)
                collapsed = (rate.high or 0) - (rate.low or 0) < 0.01 and side * (said - share) > 0
                collapsed |= side < 0 and said < share  # hardly any application fails every case
                if collapsed or side * gap_in_errors(said, size, share, labels) > _IMPOSSIBLE:
                    yield Flag(
                        "design_contradicted",
                        f"The judge passes {said:.0%} of this traffic, but {share:.0%} of the "
                        f"labelled cases that people {kind}, so it errs differently here.",
                    )
        elif self.design != "by-verdict" and self.misfit(said, size):
            own = np.average(self.judge, weights=self.weights)
            yield Flag(
                "design_contradicted",
                f"The judge passes {said:.0%} of this traffic and {own:.0%} of the labelled cases, "
                "so they are no fair sample of it. If they are from another time, use --design "
                "elsewhere.",
            )

    def _mix(self, traffic: Traffic, rate: Rate, by: str | None) -> Iterator[Flag]:
        """Each metadata key whose values have other shares than the labelled cases predict."""
        if not traffic.about or not (known := metadata_in(self.result.texts)):
            return
        from scipy.special import ndtri

        # More failures alone bring more of whatever goes with failing, so that is allowed for.
        carrying = self.design in CARRYING
        side, share = (self.people, rate.value) if carrying else (self.judge, rate.judge_rate)
        own = float(np.average(side, weights=self.weights).clip(1e-9, 1 - 1e-9))
        share = min(max(share or 0.0, 0.02), 0.98)
        weight = self.weights * (side * share / own + (1 - side) * (1 - share) / (1 - own))
        labelled, drawn = (
            [known.get(one, {}) for one in self.ids],
            self.drawn._replace(weight=weight),
        )
        keys = list(_mixes(labelled, traffic.about, by))
        for key, ours, theirs in keys:
            values, moves = np.unique([*ours, *np.unique(theirs)]).tolist(), []
            least = -ndtri(_MIX_LEVEL / 2 / len(values) / len(keys))
            for value in values:
                then, now = (ours == value).astype(float), (theirs == value).astype(float)
                was, size = float(np.average(then, weights=weight)), effective_size(then, drawn)
                precise = effective_size(now, Design(traffic.cluster))
                gap = abs(gap_in_errors(now.mean(), precise, was, size))
                if gap > least and abs(now.mean() - was) >= _LEAST_MOVE:
                    moves.append((now.mean() - was, value, now.mean(), was))
            for _, value, grown, was in sorted(moves)[-1:]:
                yield Flag(
                    "mix_moved",
                    f"The mix has moved: {key}={value[:40]} is {grown:.0%} of this traffic and "
                    f"{was:.0%} of the labelled cases, and the judge may err differently on it.",
                )

    def _models(self, traffic: Traffic) -> Iterator[Flag]:
        if not traffic.models:
            return
        usage, verdicts = self.result.usage, self.result.verdicts
        recorded = models_by_case(verdicts.take(verdicts.case.where(set(self.ids).__contains__)))
        named = usage.models if usage else recorded
        then = {name for some in named.values() for name in some}
        if then and (new := sorted(set(traffic.models) - then)):
            yield Flag(
                "another_model",
                f"Another model judged this traffic: {listing(new)}, where "
                f"{listing(sorted(then))} judged the labelled cases.",
            )


def rate_of(found: Estimate, traffic: Traffic, method: str, labelled: int) -> Rate:
    """A rate over the answered cases, widened for the rest, which could have gone either way."""
    passes, kept = traffic.passes[traffic.answered], float(traffic.answered.mean())
    lacking = (
        [f"{1 - kept:.0%} of the traffic has no verdict."] if 1 - kept > MAX_ERROR_SHARE else []
    )
    days = sorted(filter(None, {part_name(about, "day") for about in traffic.about}))
    return Rate(
        found.value,
        (found.low or 0) * kept,
        1 - (1 - (found.high or 0)) * kept,
        method=method,
        judge_rate=float(passes.mean()) if kept else None,
        cases=len(traffic),
        independent_cases=effective_size(passes, _answered(traffic)) if kept else 0.0,
        labelled=labelled,
        period=" to ".join(dict.fromkeys([*days[:1], *days[-1:]])) or None,
        models=list(traffic.models),
        doubts=[*traffic.doubts, *lacking],
    )


def _answered(traffic: Traffic) -> Design:
    return Design(traffic.cluster).take(traffic.answered)


def _mixes(
    labelled: Sequence[Mapping[str, Any]], traffic: Sequence[Mapping[str, Any]], by: str | None
) -> Iterator[tuple[str, Any, Any]]:
    """The keys that most cases of both have, with a few values, and each case's value."""
    for key, times in Counter(key for about in labelled for key in about).items():
        if key == by or 2 * times < len(labelled) or _NOT_A_MIX & set(names.words(key)):
            continue
        ours = [str(about.get(key))[:100] for about in labelled]
        if len(set(ours)) <= _MOST_VALUES:
            theirs = [str(about.get(key))[:100] for about in traffic]
            if len(set(theirs)) <= 5 * _MOST_VALUES and 2 * theirs.count("None") < len(theirs):
                yield key, np.array(ours), np.array(theirs)


def _first_calls(result: Calibration) -> Ints:
    repeat = result.verdicts.repeat.take(result.counted).map(lambda cell: cell.zfill(9))
    rows = np.argsort(np.argsort(np.argsort(repeat.values))[repeat.codes], kind="stable")
    return rows[np.unique(result.calls.case[rows], return_index=True)[1]]

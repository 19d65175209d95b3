"""One judge compared with the annotators' labels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from calibrate.calibration.findings import Finding, Jitter, findings, heaviest, units
from calibrate.calibration.holdout import Side
from calibrate.calibration.human_labels import Annotator, HumanLabels
from calibrate.calibration.progress import Progress
from calibrate.core.column import Floats, Ints
from calibrate.core.errors import InputError, unknown
from calibrate.core.ratings import Ratings
from calibrate.core.scale import Scale, canonical
from calibrate.core.score import NOT_APPLICABLE
from calibrate.core.usage import UnitCost, Usage
from calibrate.core.verdict import MIN_KAPPA, Note, error_doubts
from calibrate.data.frames import Origin, with_inputs
from calibrate.render.display import Displayable, ResultSet
from calibrate.stats.interval import Design, Estimate, proportion
from calibrate.stats.kappa import Distance, extreme_fill, kappa, kappa_value, varies
from calibrate.stats.reliability import Association, association, auc, gwet_ac1, icc
from calibrate.stats.shares import Paired, Shares, same_level
from calibrate.stats.table import ClassScores, class_scores, recall

if TYPE_CHECKING:
    from pandas import DataFrame

    from calibrate.core.case import Case


class Reliability(StrEnum):
    """How a judge's kappa and its interval stand against the floor, `min_kappa`."""

    RELIABLE = "reliable"
    LIKELY_RELIABLE = "likely reliable"
    DOUBTFUL = "doubtful"
    UNRELIABLE = "unreliable"
    INCONCLUSIVE = "inconclusive"
    FAILING = "failing"
    """In a project's report: kappa reaches the floor, but the gate would fail the judge."""


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Calibration(Displayable):
    """A judge's verdicts compared with the annotators' labels.

    `agree` and `calibrate_judge` return it. Each figure is worked out when first asked for.

    Args:
        name: The judge's name.
        reference: The annotators' labels.
        verdicts: The judge's verdicts, from a live run or from a file.
        criterion: What was rated, if the labels name it.
        texts: The cases by id, where their text is known.
        usage: What a live run called and cost. None for recorded verdicts.
        definition: A live judge's prompts, model and settings.
        notes: What was inferred or left out in reading the input.
        mismatch: Why the verdicts could not be compared with the labels at all.
        min_kappa: The floor that kappa is read against.
        version: For a live judge, a hash of all that decides its verdicts.
        looks: The different judges that have been measured on the held-out cases.
        progress: How it moved since the last run before it changed.
        origin: The frame that the cases or the labels came in, if they did.

    Example:
        >>> from calibrate import agree
        >>> result = agree(["pass", "pass", "fail", "fail"], ["pass", "pass", "pass", "fail"])[0]
        >>> result.kappa.value, result.tpr.value, result.tnr.value
        (0.5, 1.0, 0.5)
    """

    name: str
    reference: HumanLabels
    verdicts: Ratings
    criterion: str | None = None
    texts: Mapping[str, "Case"] = field(default_factory=dict)
    usage: Usage | None = None
    definition: Mapping[str, Any] | None = None
    notes: Sequence[Note] = ()
    mismatch: str | None = None
    min_kappa: float = MIN_KAPPA
    version: str | None = None
    looks: Sequence[str] = ()
    progress: Progress | None = None
    origin: Origin | None = None

    def to_frame(self) -> "DataFrame":
        """A row for each case. It keeps the index, ids and other columns of the input."""
        known = self.texts
        return with_inputs(
            super().to_frame(), self.origin, lambda c: known[c].metadata if c in known else {}
        )

    @property
    def identity(self) -> str:
        """What the labels of a swap know this judge by."""
        return self.version or self.name

    @property
    def scale(self) -> Scale:
        return self.verdicts.scale

    @property
    def cases(self) -> int:
        """How many cases are labelled."""
        return len(self.reference.ids)

    @cached_property
    def repeats(self) -> int:
        """The most calls that any case had, in any one order."""
        return int(np.bincount(units(self.verdicts)).max(initial=0))

    @cached_property
    def error_kinds(self) -> dict[str, int]:
        """How many calls ended in each kind of error."""
        counts = self.verdicts.problem.counts()
        return {kind: n for kind, n in counts.items() if kind not in ("", NOT_APPLICABLE)}

    @property
    def errors(self) -> int:
        """How many calls ended in an error."""
        return sum(self.error_kinds.values())

    @property
    def not_applicable(self) -> int:
        return int(self.verdicts.problem.equals(NOT_APPLICABLE).sum())

    @property
    def unanswered(self) -> int:
        """Labelled cases with no valid verdict. Kappa leaves them out; see `kappa_range`."""
        return self.cases - len(self.answered)

    @property
    def doubts(self) -> list[str]:
        """Why these samples cannot be relied on, whatever their kappa. Usually empty."""
        unsent = self.error_kinds.get("budget", 0) if self.usage and self.usage.unmeasured else 0
        found = error_doubts(self.errors - unsent, len(self.verdicts) - unsent, "calls")
        return found if self.usage is None else [*self.usage.doubts, *found]

    @cached_property
    def kappa(self) -> Estimate:
        """Cohen's kappa of one random call against one random annotator, on answered cases."""
        return kappa(self.paired, self.distance, self.design.cluster, self.design.stratum)

    @cached_property
    def kappa_range(self) -> tuple[float, float] | None:
        """Kappa with the unanswered cases filled in at their worst and best, if there are any."""
        if not self.unanswered or (worst := self.filled_kappa(best=False)) is None:
            return None
        return worst, self.filled_kappa(best=True) or 0.0

    @cached_property
    def agreement(self) -> Estimate:
        """The chance that a call and an annotator pick the same level."""
        return proportion(self._matches, self.paired.pattern, *self.design)

    @cached_property
    def tpr(self) -> Estimate | None:
        """The share of the cases labelled a pass that it passes. Only on a binary scale."""
        return recall(self.paired, 1, self.design) if self.scale.kind == "binary" else None

    @cached_property
    def tnr(self) -> Estimate | None:
        """The share of the cases labelled a fail that it fails. Only on a binary scale."""
        return recall(self.paired, 0, self.design) if self.scale.kind == "binary" else None

    @cached_property
    def heldout(self) -> "Calibration | None":
        """The same comparison on the held-out cases alone. None if it covers none of them."""
        split = self.reference.split
        if split.side is Side.DEV or split.test.isdisjoint(self.reference.ids):
            return None
        return self if split.side is Side.TEST else self.subset(split.test.__contains__, Side.TEST)

    @property
    def rank(self) -> tuple[bool, float, str]:
        """Sorts the best judge first. An unanswered case counts as wrong: skipping never pays."""
        return self.kappa.value is None, -(self.filled_kappa(best=False) or 0), self.name

    @property
    def quoted_cases(self) -> list[str]:
        """The ids of the cases that are left out because the prompt quotes them."""
        return sorted(self.reference.split.quoted)

    @property
    def reliability(self) -> Reliability:
        """Whether the judge can be trusted. Where cases are held out, they decide."""
        if self.heldout not in (None, self) and not self.doubts:
            return (self.heldout or self).reliability
        value, low, high, floor = self.kappa.value, self.kappa.low, self.kappa.high, self.min_kappa
        if self.mismatch or self.doubts or value is None or low is None or high is None:
            return Reliability.INCONCLUSIVE
        worst, best = self.kappa_range or (value, value)
        if worst < floor <= best:
            return Reliability.INCONCLUSIVE
        if value < floor:
            return Reliability.UNRELIABLE if high < floor else Reliability.DOUBTFUL
        return Reliability.LIKELY_RELIABLE if low < floor else Reliability.RELIABLE

    @property
    def unit_cost(self) -> UnitCost:
        """What a verdict cost, in money and in time, where that is known."""
        if self.usage is None or not len(self.verdicts):
            return UnitCost()
        return self.usage.per_verdict(len(self.verdicts) / len(self.verdicts.order.counts()))

    @property
    def human_kappa(self) -> Estimate | None:
        """How well two annotators agree. A perfect judge scores about its square root."""
        return self.reference.kappa

    @property
    def annotators(self) -> list[Annotator]:
        """Each annotator's kappa against the others, the lowest first."""
        return self.reference.annotators

    @cached_property
    def confusion(self) -> Floats:
        """Cases by level: labels in rows and the judge in columns, in `scale.levels`' order."""
        return self.paired.table(self.scale.low, len(self.scale.levels))

    @property
    def classes(self) -> dict[str, ClassScores]:
        """Precision and recall for each level."""
        return dict(zip(self.scale.levels, class_scores(self.confusion), strict=True))

    @property
    def ac1(self) -> float | None:
        """Gwet's AC1, which a rare class lowers less than it lowers kappa."""
        return gwet_ac1(self.confusion)

    @cached_property
    def association(self) -> Association | None:
        """On an ordinal scale, the judge's mean for each case against the annotators'.

        None for a weighted sample, whose correlations would not be those of its pool.
        """
        if self.scale.kind != "ordinal" or not len(self.answered) or self.design.weight is not None:
            return None
        return association(*self._means.T)

    @property
    def icc(self) -> float | None:
        """On an ordinal scale, ICC(2,1) between the judge's mean and the annotators'."""
        plain = self.scale.kind == "ordinal" and self.design.weight is None
        return icc(self._means) if plain else None

    @cached_property
    def auc(self) -> float | None:
        """For a continuous score against binary labels, how well it ranks the cases."""
        if self.verdicts.score is None:
            return None
        passing = self.reference.shares.mean()[self.calls.case]
        weight = self.reference.design.weights(self.cases)[self.calls.case]
        return auc(passing, self.verdicts.score[self.counted], self.calls.share * weight)

    @cached_property
    def jitter(self) -> Jitter | None:
        """How much its verdicts vary between calls. None unless some case has two valid calls."""
        if self.repeats < 2:
            return None
        found = Jitter(self.verdicts, self.reference, self.texts)
        return found if found.measured else None

    @cached_property
    def disagreements(self) -> list[Finding]:
        """The cases where the judge differs from the labels more often than not, worst first."""
        return self.findings(self.disagreement_ids)

    @cached_property
    def disagreement_ids(self) -> list[str]:
        return self.worst_ids(None)

    @property
    def disagreement_count(self) -> int:
        return int((self._gaps > 0).sum())

    def worst(self, most: int | None) -> list[Finding]:
        """The first few `disagreements`."""
        return self.findings(self.worst_ids(most))

    def worst_ids(self, most: int | None) -> list[str]:
        people = self.reference
        return heaviest(people.ids, self._gaps, most, people.split.hidden)

    def findings(self, ids: list[str]) -> list[Finding]:
        return findings(ids, self.reference.labels, self.verdicts, self.texts)

    def filled_kappa(self, *, best: bool) -> float | None:
        """Kappa over every labelled case, the unanswered being filled in at their best or worst."""
        humans, weight = self.reference.shares, self.reference.weight
        if not self.unanswered:
            return kappa_value(self.paired, self.distance)
        if not varies(humans, self.distance):
            return None
        judge = extreme_fill(humans, self.calls, self.distance, best, weight)
        return kappa_value(Paired.of(humans, judge, weight), self.distance)

    def where(self, **metadata: object) -> "Calibration":
        """The same comparison on one slice of the cases, as in `where(subset="natural")`."""
        if not metadata:
            return self
        if not self.texts:
            raise InputError("a slice is picked by the cases' metadata. Give the cases (--cases).")
        kept = set(self.texts)
        for key, value in metadata.items():
            if key not in self.slices:
                raise unknown("metadata key", key, self.slices)
            by_value = {canonical(name): ids for name, ids in self.slices[key].items()}
            if canonical(value) not in by_value:
                raise unknown(key, str(value), self.slices[key])
            kept &= set(by_value[canonical(value)])
        said = " and ".join(f"{key}={value}" for key, value in metadata.items())
        if kept.isdisjoint(self.reference.ids):
            raise InputError(f"no labelled case has {said}.")
        notes = [*self.notes, Note("slice", f"Only the cases with {said}.")]
        return replace(self.subset(kept.__contains__), notes=notes)

    def subset(self, keeps: Callable[[str], bool], side: Side | None = None) -> "Calibration":
        """The same comparison on the cases whose ids it `keeps`, which may be one `side`."""
        people, labels, usage = self.reference, self.reference.labels, self.usage
        split = replace(people.split, side=side or people.split.side)
        verdicts = self.verdicts.take(self.verdicts.case.where(keeps))
        if usage and len(verdicts):  # so that the cost and the time of one verdict stay as they are
            part, usd = len(verdicts) / len(self.verdicts), usage.reply_usd
            usage = replace(
                usage,
                replies=round(usage.replies * part),
                reply_seconds=usage.reply_seconds * part,
                reply_usd=usd and usd * part,
            )
        return replace(
            self,
            reference=replace(
                people, labels=labels.take(labels.case.where(keeps)), swap=None, split=split
            ),
            verdicts=verdicts,
            usage=usage,
            texts={case: text for case, text in self.texts.items() if keeps(case)},
            progress=None,
        )

    @cached_property
    def slices(self) -> dict[str, dict[str, list[str]]]:
        """The cases' ids by metadata key and value. A list puts its case in each item's slice."""
        found: dict[str, dict[str, list[str]]] = {}
        for case in self.texts.values():
            for key, value in case.metadata.items():
                for item in value if isinstance(value, list) else [value]:
                    if item is not None:
                        found.setdefault(key, {}).setdefault(str(item), []).append(case.id)
        return found

    @cached_property
    def distance(self) -> Distance:
        return self.reference.distance(self.scale)

    @cached_property
    def calls(self) -> Shares:
        """The valid verdicts on labelled cases."""
        rows = slice(None) if len(self.counted) == len(self.verdicts) else self.counted
        return Shares.of(self.located[rows], self.verdicts.value[rows], self.cases)

    @cached_property
    def located(self) -> Ints:
        """For each verdict, the number of its labelled case, or -1."""
        return self.reference.locate(self.verdicts.case)

    @cached_property
    def answered(self) -> Ints:
        return np.flatnonzero(self.calls.counts)

    @cached_property
    def paired(self) -> Paired:
        humans, calls = self.reference.shares, self.calls
        if self.unanswered:
            humans, calls = humans.take(self.answered), calls.take(self.answered)
        return Paired.of(humans, calls, self.design.weight)

    @cached_property
    def counted(self) -> Ints:
        """The rows of `verdicts` that make up `calls`."""
        return np.flatnonzero(self.verdicts.valid & (self.located >= 0))

    @cached_property
    def design(self) -> Design:
        """How the answered cases were drawn."""
        return self.reference.design.take(self.answered)

    @cached_property
    def _matches(self) -> Floats:
        return self.paired.expect(same_level)

    @cached_property
    def _means(self) -> Floats:
        return np.column_stack([self.reference.shares.mean(), self.calls.mean()])[self.answered]

    @cached_property
    def _gaps(self) -> Floats:
        """For each labelled case, how badly the judge disagrees; 0 if it mostly agrees."""
        by_pattern = self.paired.expect(self.distance.between) * (self._matches < 0.5 - 1e-9)
        gaps = np.zeros(self.cases)
        gaps[self.answered] = by_pattern[self.paired.pattern]
        if (score := self.verdicts.score) is not None:  # the most confident mistakes come first
            margin = np.abs(score[self.counted] - (self.verdicts.threshold or 0.0))
            gaps *= 1 + Shares.of(self.calls.case, margin, self.cases).mean()
        return gaps


if TYPE_CHECKING:
    _AsOne = Calibration
else:
    _AsOne = object


class Calibrations(ResultSet[Calibration], _AsOne):
    """A `Calibration` for each judge and criterion. With one, it has that one's attributes."""

    def to_frame(self) -> "DataFrame":
        """A row for each judge; or with only one, a row for each case."""
        return self[0].to_frame() if len(self) == 1 else Displayable.to_frame(self)

    def where(self, **metadata: object) -> "Calibrations":
        """Every comparison on one slice of the cases."""
        shared: dict[int, HumanLabels] = {}
        sliced = []
        for whole in self.judges:
            part = whole.where(**metadata)
            reference = shared.setdefault(id(whole.reference), part.reference)
            sliced.append(replace(part, reference=reference))
        return Calibrations(sliced)

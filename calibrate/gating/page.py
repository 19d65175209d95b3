"""What a gate's page shows beyond its text. It is plain data, so that it can be stored."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from calibrate.calibration import evidence
from calibrate.calibration.case_list import problem_cases
from calibrate.calibration.findings import JudgeCall
from calibrate.calibration.levels import MOST_LEVELS
from calibrate.calibration.result import Calibration
from calibrate.gating.change import Change
from calibrate.gating.result import Gate
from calibrate.render import charts
from calibrate.render.charts import Bar
from calibrate.render.labels import distinct
from calibrate.render.text import figure
from calibrate.render.view import Listing, Section, TextTable
from calibrate.stats.interval import Estimate

_MOST_SLICES = 12


@dataclass(frozen=True)
class Comparison:
    """A table of figures before and after."""

    title: str
    caption: str
    table: TextTable


@dataclass(frozen=True, kw_only=True)
class GateEvidence:
    kappas: Sequence[Bar]
    floor: float
    whole: bool
    """False for a run that stopped early, whose calls were chosen for being in doubt."""
    drop: Estimate | None
    level: str
    """Of the drop's interval."""
    allowed: float
    ruled_out: float | None
    """For a changed judge."""
    comparisons: Sequence[Comparison]
    worse: Sequence[str]
    better: Sequence[str]
    earlier: Mapping[str, Sequence[JudgeCall]]

    @classmethod
    def of(cls, gate: Gate) -> "GateEvidence":
        result, change, whole = gate.result, gate.change, not gate.stopped_early
        changed = change is not None and change.changed
        drop = (
            Estimate(gate.drop, gate.drop_low, gate.drop_high) if changed else Estimate(gate.drop)
        )
        held = result.heldout.kappa if result.heldout else None
        if held is not None and gate.prediction is not None:
            held = Estimate(gate.prediction.floored)
        before = change.before.kappa if change else None
        return cls(
            kappas=evidence.kappa_bars(gate.kappa, held, before, result.human_kappa),
            floor=gate.limits.min_kappa,
            whole=whole,
            drop=None if drop.value is None else drop,
            level=drop_level(gate),
            allowed=gate.limits.max_drop if changed else gate.allowed_drop or gate.limits.max_drop,
            ruled_out=gate.limits.ruled_out if changed else None,
            comparisons=[*_recall(change), *_slices(change)] if change and whole else [],
            worse=change.worse if change else [],
            better=change.better if change else [],
            earlier=gate.baseline_calls or (change.moved_calls if change else {}),
        )

    def sections(self) -> Iterator[Section]:
        yield evidence.kappa_section(self.kappas, self.floor)
        if self.drop is None:
            return
        name = "Drop" if self.whole else "Predicted drop"
        if self.ruled_out is None:
            caption = (
                "The judge is unchanged. It fails if it drops by more than its repeats explain."
            )
            axis, top = "drop in kappa", self.allowed
        else:
            caption = (
                f"It fails if the drop is over {self.allowed:g} and its interval is above 0. "
                f"To pass, the interval must stay below {self.ruled_out:g}."
            )
            axis, top = f"drop in kappa, with its {self.level} interval", self.ruled_out
        marks = [("allowed", self.allowed), ("to rule out", self.ruled_out)]
        chart = charts.against_limits("drop", Bar(name, self.drop), marks, axis, top)
        yield Section("The drop from the baseline", caption=caption, chart=chart)

    def charts(
        self, result: Calibration, history: Sequence[tuple[datetime, Estimate]]
    ) -> Iterator[Section]:
        for one in self.comparisons:
            yield Section(one.title, caption=one.caption, table=one.table)
        if self.whole:
            yield from evidence.confusion_section(result)
            yield from evidence.verdict_charts(result)
        yield from evidence.history_sections(history, self.floor)

    def listing(self, result: Calibration) -> Listing:
        found = problem_cases(result, self.earlier, self.worse, self.better, not self.whole)
        if hidden := len(result.reference.split.hidden.intersection(self.worse)):
            return replace(found, title=f"{found.title} ({hidden:,} that got worse are held out)")
        return found


def drop_level(gate: Gate) -> str:
    return "95%" if gate.sides and gate.sides.by_verdicts else "90%"


def _recall(change: Change) -> Iterator[Comparison]:
    before, after, scale = change.before.classes, change.after.classes, change.after.scale
    levels = [level for level, one in after.items() if one.recall is not None and level in before]
    if not 0 < len(levels) <= MOST_LEVELS:
        return
    rates = {scale.levels[0]: " (TNR)", scale.levels[1]: " (TPR)"} if scale.kind == "binary" else {}
    rows = [
        [name + rates.get(level, ""), *_moved(before[level].recall, after[level].recall)]
        for level, name in zip(levels, distinct(levels, 40), strict=True)
    ]
    picks = [[{"Label": level}] for level in levels]
    table = TextTable(["label", "before", "after", "change"], rows, picks=picks)
    caption = "Of the cases with each label, the share to which the judge gives it."
    yield Comparison("Recall, before and after", caption, table)


def _slices(change: Change) -> Iterator[Comparison]:
    flagged = {one.name for one in change.worse_slices}
    every = sorted(change.slices, key=lambda one: (one.name not in flagged, one.now - one.was))
    if not (shown := every[:_MOST_SLICES]):
        return
    rows = [
        [f"{'⚠ ' if one.name in flagged else ''}{name} ({one.cases:,})", *_moved(one.was, one.now)]
        for one, name in zip(shown, distinct([one.name for one in shown], 40), strict=True)
    ]
    picks = [[{"Slice": one.name}] for one in shown]
    table = TextTable(["slice (cases)", "before", "after", "change"], rows, picks=picks)
    caption = "Agreement with the labels. " + (
        "⚠ marks a fall that is more than noise." if flagged else "No fall is more than noise."
    )
    if len(shown) < len(every):
        caption += f" The {len(shown)} of {len(every):,} that fell most."
    yield Comparison("Slices, before and after", caption, table)


def _moved(was: float | None, now: float | None) -> list[str]:
    change = "-"
    if was is not None and now is not None:
        points = round(now * 100) - round(was * 100)
        change = f"{points:+} point{'s' * (abs(points) > 1)}" if points else "none"
    return [figure(was, ".0%"), figure(now, ".0%"), change]

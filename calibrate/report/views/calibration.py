"""One judge against the labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from calibrate.calibration.case_list import problem_cases
from calibrate.calibration.evidence import history_panels, kappa_panel, verdict_panels
from calibrate.calibration.notes import notes
from calibrate.calibration.result import Calibration
from calibrate.calibration.view import FLOOR, answer, usage_line
from calibrate.gating.change import Change
from calibrate.render.text import count, figure
from calibrate.render.view import Tile, Tone, View, title
from calibrate.stats.interval import Estimate

_VERDICTS: dict[str, tuple[Tone, str, str]] = {
    "This judge agrees": ("pass", "Reliable", "This judge agrees well with the labels."),
    "Probably good": ("unsure", "Likely reliable", "This judge is probably good enough."),
    "Probably not": ("fail", "Doubtful", "This judge is probably not good enough."),
    "Do not rely": ("fail", "Unreliable", "Do not rely on this judge."),
}


@dataclass(frozen=True)
class Setting:
    """What a project knows of a judge beyond one result."""

    floor: float = FLOOR
    change: Change | None = None
    """From the accepted baseline."""
    failures: Sequence[str] = ()
    """Why the gate would fail it."""
    history: Sequence[tuple[datetime, Estimate]] = ()
    notes: Sequence[str] = ()


def verdict(result: Calibration, setting: Setting) -> tuple[Tone, str, str]:
    """The terminal's answer as a tone, a word and a sentence with no statistics in it."""
    said = answer(result, setting.floor)
    known = (found for start, found in _VERDICTS.items() if said.startswith(start))
    found = next(
        known, ("unsure", "Inconclusive", "We cannot tell yet whether to trust this judge.")
    )
    if setting.failures and found[0] != "fail":
        return "fail", "Failing", "This judge would not pass its gate."
    return found


def calibration_view(result: Calibration, setting: Setting) -> View:
    tone, badge, headline = verdict(result, setting)
    why = [answer(result, setting.floor)] if badge == "Inconclusive" else []
    change, floor = setting.change, setting.floor
    kappa = kappa_panel(
        result.kappa, floor, change.before.kappa if change else None, result.human_kappa
    )
    return View(
        name=title(result.name, result.criterion),
        tone=tone,
        badge=badge,
        headline=headline,
        lines=[*why, *setting.failures, *_plainly(result, floor), *_moved(change)],
        tiles=list(tiles(result)),
        panels=[kappa, *verdict_panels(result), *history_panels(setting.history, floor)],
        notes=[*setting.notes, *notes(result), *(usage_line(result.usage) if result.usage else [])],
        listing=problem_cases(result, change),
    )


def _moved(change: Change | None) -> Iterator[str]:
    if change is not None and (change.worse or change.better):
        yield (
            f"Against the baseline, which scores {figure(change.was)}, "
            f"{count(len(change.worse), 'case')} got worse and {len(change.better):,} got better."
        )


def span(estimate: Estimate, spec: str = ".2f") -> str:
    if estimate.low is None:
        return ""
    return f"likely {figure(estimate.low, spec)} to {figure(estimate.high, spec)}"


def _plainly(result: Calibration, floor: float) -> Iterator[str]:
    kappa, table = result.kappa, result.confusion
    if kappa.value is None or kappa.low is None or kappa.high is None:
        return
    said = f"It gives the same verdict as the label {result.agreement.value:.0%} of the time."
    if result.scale.kind == "binary" and table.sum(axis=1).all():
        (bad, good), wrong = result.scale.levels, table[[0, 1], [1, 0]] / table.sum(axis=1)
        said += (
            f" It says “{good}” to {wrong[0]:.0%} of the cases labelled “{bad}”, "
            f"and “{bad}” to {wrong[1]:.0%} of those labelled “{good}”."
        )
    if (linked := result.association) is not None:
        said += f" Its ratings are off by {linked.mae:.1f} on average."
    yield said
    yield (
        f"On a scale where guessing scores 0 and perfect agreement 1 (kappa), it scores "
        f"{kappa.value:.2f}. It needs to reach {floor:.2f}."
        + " More labels would settle whether it does."
        * (kappa.low < floor <= kappa.high)
    )
    ceiling = result.human_kappa.value if result.human_kappa else None
    if ceiling is not None and ceiling < floor:
        yield (
            f"The annotators reach only {ceiling:.2f} with each other, so the guide needs work too."
        )


def tiles(result: Calibration) -> Iterator[Tile]:
    yield Tile("Kappa", figure(result.kappa.value), span(result.kappa))
    yield Tile("Agreement", figure(result.agreement.value, ".0%"), span(result.agreement, ".0%"))
    if (jitter := result.jitter) is None:
        yield Tile("Unstable cases", "–", "needs two calls a case")
    else:
        yield Tile(
            "Unstable cases", f"{jitter.unstable_share:.0%}", f"over {result.repeats} calls each"
        )
    missing = f"{result.unanswered:,} with no verdict" if result.unanswered else "all answered"
    yield Tile("Labelled cases", f"{result.cases:,}", missing)

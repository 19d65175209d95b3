"""One judge against the labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from calibrate.calibration.result import Calibration
from calibrate.report import charts
from calibrate.report.charts import Bar
from calibrate.report.notes import notes
from calibrate.report.terminal import FLOOR, answer, usage_line
from calibrate.report.text import count, figure
from calibrate.report.view import Panel, Table, Tile, Tone, View
from calibrate.report.views.cases import MOST_MAPPED, jitter_map, troubled
from calibrate.stats.interval import Estimate

_MOST_LEVELS = 12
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
    baseline: Estimate | None = None
    history: Sequence[tuple[datetime, Estimate]] = ()
    panels: Sequence[Panel] = ()
    """Further evidence, such as probes."""


def title(name: str, criterion: str | None) -> str:
    return f"{name} · {criterion}" if criterion and criterion != name else name


def verdict(result: Calibration, floor: float) -> tuple[Tone, str, str]:
    """The terminal's answer as a tone, a word and a sentence with no statistics in it."""
    said = answer(result, floor)
    known = (found for start, found in _VERDICTS.items() if said.startswith(start))
    return next(
        known, ("unsure", "Inconclusive", "We cannot tell yet whether to trust this judge.")
    )


def calibration_view(result: Calibration, setting: Setting) -> View:
    tone, badge, headline = verdict(result, setting.floor)
    why = [answer(result, setting.floor)] if badge == "Inconclusive" else []
    return View(
        name=title(result.name, result.criterion),
        tone=tone,
        badge=badge,
        headline=headline,
        lines=[*why, *_plainly(result, setting.floor)],
        tiles=list(_tiles(result)),
        panels=list(_panels(result, setting)),
        notes=[*notes(result), *(usage_line(result.usage) if result.usage else [])],
        listing=troubled(result),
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
        f"{kappa.value:.2f}. It needs {floor:.2f}."
        + " More labels would settle which side of that it is on."
        * (kappa.low < floor <= kappa.high)
    )
    ceiling = result.human_kappa.value if result.human_kappa else None
    if ceiling is not None and ceiling < floor:
        yield (
            f"The annotators reach only {ceiling:.2f} with each other, so the guide needs work too."
        )


def _tiles(result: Calibration) -> Iterator[Tile]:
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


def _panels(result: Calibration, setting: Setting) -> Iterator[Panel]:
    if len(result.answered):
        yield _kappa(result, setting)
        yield from _confusion(result)
        yield from _jitter(result)
        yield from _scores(result)
    yield from setting.panels
    if len(setting.history) > 1:
        text = f"The last {count(len(setting.history), 'measurement')}, each with its interval."
        yield Panel("Kappa over time", text, charts.over_time(setting.history, setting.floor))


def _kappa(result: Calibration, setting: Setting) -> Panel:
    bars, text = [Bar("This judge", result.kappa)], "Agreement beyond what chance would give."
    if setting.baseline is not None:
        bars.append(Bar("Baseline", setting.baseline, reference=True))
    if result.human_kappa is not None:
        bars.append(Bar("Annotators", result.human_kappa, reference=True))
        text += " How well annotators agree with each other is the ceiling to read it against."
    else:
        text += " A second annotator would show the ceiling: how well people agree."
    mark = f"floor {setting.floor:.2f}", setting.floor
    return Panel("Kappa against the floor", text, charts.intervals("kappa", bars, mark))


def _confusion(result: Calibration) -> Iterator[Panel]:
    counts, scale = result.confusion, result.scale
    used = np.flatnonzero(counts.any(axis=0) | counts.any(axis=1))
    if len(used) > _MOST_LEVELS:
        return
    used = used[::-1] if scale.kind == "binary" else used
    counts, levels = counts[np.ix_(used, used)], [scale.levels[at] for at in used]
    whole = abs(counts - counts.round()).max() < 1e-6
    spec = ",.0f" if whole or counts.sum() >= 200 else ",.1f"
    words = [[format(cell, spec) for cell in row] for row in counts]
    shades = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-12)
    rows = [
        [level, *row, figure(result.classes[level].recall, ".0%")]
        for level, row in zip(levels, words, strict=True)
    ]
    diagonal = [(at, at) for at in range(len(levels))]
    yield Panel(
        "Where they differ",
        "Cases by label and verdict. Outlined cells are agreements."
        + " A case is split among its labels and calls." * (not whole),
        charts.grid(
            "confusion", [f"label {x}" for x in levels], levels, shades, words, "judge", diagonal
        ),
        Table(["Label", *levels, "Recall"], rows, shades=shades.tolist()),
    )


def _jitter(result: Calibration) -> Iterator[Panel]:
    if (jitter := result.jitter) is None or not jitter.unstable:
        return
    unstable = jitter.unstable
    text = (
        f"{count(len(unstable), 'case')} got different verdicts from identical calls"
        + "; these are the flakiest" * (len(unstable) > MOST_MAPPED)
        + f". Two calls differ {jitter.flip_rate:.0%} of the time."
    )
    if jitter.vote_kappa:
        voters = max(jitter.vote_kappa)
        text += f" A vote of {voters} would give kappa {figure(jitter.vote_kappa[voters])}."
    yield Panel("Asked again", text, jitter_map(result, unstable[:MOST_MAPPED]))


def _scores(result: Calibration) -> Iterator[Panel]:
    verdicts, scale = result.verdicts, result.scale
    if verdicts.score is not None:
        scores, case = verdicts.score[result.counted], result.calls.case
        weight = result.calls.share * result.reference.design.weights(result.cases)[case]
        good = result.reference.shares.mean()[case]
        sides = {
            f"labelled {scale.levels[1]}": (scores, weight * good),
            f"labelled {scale.levels[0]}": (scores, weight * (1 - good)),
        }
        yield Panel(
            "Scores against the threshold",
            "The judge is right in the top right and the bottom left. "
            f"AUC {figure(result.auc)}: 1 would mean that some threshold separates them fully.",
            charts.histogram("scores", sides, verdicts.threshold, "cases"),
        )
    elif scale.kind == "ordinal":
        table, text = result.confusion / result.confusion.sum(), "The share of each rating."
        if (linked := result.association) is not None:
            side = "above" if linked.bias > 0 else "below"
            text += f" The judge runs {abs(linked.bias):.2f} {side} the labels on average."
        shares = {"labels": table.sum(axis=1), "judge": table.sum(axis=0)}
        yield Panel(
            "How the scale is used", text, charts.paired_bars("scores", scale.levels, shares)
        )

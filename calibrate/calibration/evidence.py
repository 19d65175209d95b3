"""The charts and tables behind a verdict on one judge."""

from collections.abc import Iterator, Sequence
from datetime import datetime

import numpy as np

from calibrate.calibration.case_list import MOST_MAPPED, jitter_map
from calibrate.calibration.result import Calibration
from calibrate.diagnostics.result import diagnose, recorded_probers
from calibrate.render import charts
from calibrate.render.charts import Bar
from calibrate.render.text import count, figure
from calibrate.render.view import Panel, Table
from calibrate.report.views.advice import probe_panels
from calibrate.stats.interval import Estimate

_MOST_LEVELS = 12
_MOST_POINTS = 30


def kappa_panel(
    kappa: Estimate, floor: float, baseline: Estimate | None, ceiling: Estimate | None
) -> Panel:
    bars, text = [Bar("This judge", kappa)], "Agreement beyond what chance would give."
    if baseline is not None:
        bars.append(Bar("Baseline", baseline, muted=True))
    if ceiling is not None:
        bars.append(Bar("Annotators", ceiling, muted=True))
        text += " How well annotators agree with each other is the ceiling to read it against."
    else:
        text += " A second annotator would show the ceiling: how well two of them agree."
    return Panel(
        "Kappa against the floor", text, charts.intervals("kappa", bars, floor_mark(floor))
    )


def floor_mark(floor: float) -> tuple[str, float]:
    return f"floor {floor:.2f}", floor


def verdict_panels(result: Calibration) -> Iterator[Panel]:
    """What the judge's verdicts show, beyond their kappa."""
    if len(result.answered):
        yield from _confusion(result)
        yield from _jitter(result)
        yield from _scores(result)
        yield from probe_panels(diagnose(result, recorded_probers(result, None)))


def history_panels(history: Sequence[tuple[datetime, Estimate]], floor: float) -> Iterator[Panel]:
    if len(shown := history[-_MOST_POINTS:]) > 1:
        text = f"The last {count(len(shown), 'measurement')}, each with its interval."
        yield Panel("Kappa over time", text, charts.over_time(shown, floor))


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
    if (jitter := result.jitter) is None or not (unstable := jitter.unstable_ids):
        return
    text = (
        f"{count(len(unstable), 'case')} changed verdict between calls"
        + "; these are the flakiest" * (len(unstable) > MOST_MAPPED)
        + f". Two calls differ {jitter.flip_rate:.0%} of the time."
    )
    if jitter.vote_kappa:
        voters = max(jitter.vote_kappa)
        text += f" A vote of {voters} gives kappa {figure(jitter.vote_kappa[voters])}."
    yield Panel("Asked again", text, jitter_map(result, result.findings(unstable[:MOST_MAPPED])))


def _scores(result: Calibration) -> Iterator[Panel]:
    verdicts, scale = result.verdicts, result.scale
    if verdicts.score is not None:
        scores, case = verdicts.score[result.counted], result.calls.case
        weight = result.calls.share * result.human_labels.design.weights(result.cases)[case]
        good = result.human_labels.shares.mean()[case]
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
            "How the scale is used",
            text,
            charts.paired_bars("scores", scale.levels, shares, "rating"),
        )

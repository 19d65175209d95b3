"""What a reader must know before trusting a calibration's figures."""

from collections.abc import Iterator

import numpy as np

from calibrate.calibration.result import Calibration
from calibrate.core.errors import listing
from calibrate.core.verdict import Note
from calibrate.render.text import clip, count
from calibrate.stats.interval import FEW_CLUSTERS


def notes(result: Calibration) -> list[Note]:
    return [*judge_notes(result), *scale_notes(result), *label_notes(result)]


def judge_notes(result: Calibration) -> Iterator[Note]:
    """About this judge's calls."""
    verdicts = result.verdicts
    if result.errors:
        kinds = ", ".join(f"{n:,} {kind}" for kind, n in sorted(result.error_kinds.items()))
        failed = verdicts.problem.where(result.error_kinds.__contains__).argmax()
        text = f"{count(result.errors, 'call')} gave no valid verdict ({kinds})."
        if example := verdicts.reason[failed]:
            text += f" On {clip(verdicts.case[failed], 40)}: {clip(example, 220)}"
        yield Note("errors", text)
    if result.not_applicable:
        text = f"{count(result.not_applicable, 'call')} found the metric not applicable."
        yield Note("not_applicable", text)
    if result.unanswered:
        text = f"Kappa leaves out {count(result.unanswered, 'unanswered case')}."
        if bounds := result.kappa_range:
            text += f" With them it is {bounds[0]:.2f} at worst and {bounds[1]:.2f} at best."
        yield Note("unanswered", text)
    if unlabelled := len(np.unique(verdicts.case.codes[result.located < 0])):
        text = f"Kappa leaves out {count(unlabelled, 'judged case')} with no label."
        yield Note("unlabelled", text)
    if (usage := result.usage) is None:
        return
    if usage.seeded and result.repeats > 1:
        text = "Jitter was not really measured: a fixed seed makes every repeat alike."
        yield Note("repeats_alike", text)
    if usage.repeated_responses:
        yield Note(
            "repeats_alike",
            f"Jitter was not really measured: {count(usage.repeated_responses, 'repeat')} "
            "came back with an earlier response's id, as from a proxy's cache.",
        )
    yield from usage.notes


def scale_notes(result: Calibration) -> Iterator[Note]:
    """Where the judge's values and the labels do not line up."""
    if result.mismatch:
        yield Note("mismatch", result.mismatch)
    table = result.confusion
    own = np.flatnonzero((table.sum(axis=1) == 0) & (table.sum(axis=0) > 0))
    if len(own) and result.scale.kind in ("nominal", "pairwise"):
        classes = listing(result.scale.levels[level] for level in own)
        yield Note("own_classes", f"Only the judge uses {classes}, which counts as disagreement.")


def label_notes(result: Calibration) -> Iterator[Note]:
    """About the input, and so the same for every judge that shares it."""
    people = result.human_labels
    yield from result.notes
    if blank := len(people.labels) - len(people.given):
        yield Note("empty_labels", f"Left out {count(blank, 'empty label')}.")
    if people.weight is not None:
        text = "Cases count by their sampling `weight`. If it is no such thing, rename it."
        yield Note("weighted", text)
    if people.cluster is not None and (groups := int(people.cluster.max()) + 1) < result.cases:
        wide = " With so few, they are deliberately wide." if groups < FEW_CLUSTERS else ""
        yield Note("groups", f"Intervals allow for cases coming in {count(groups, 'group')}.{wide}")

"""What a reader must know before trusting a result's figures."""

import numpy as np

from calibrate.calibration.result import Calibration
from calibrate.core.errors import listing
from calibrate.render.text import clip, count
from calibrate.stats.interval import FEW_CLUSTERS


def notes(result: Calibration) -> list[str]:
    return [*judge_notes(result), *scale_notes(result), *label_notes(result)]


def judge_notes(result: Calibration) -> list[str]:
    """About this judge's calls."""
    return [*_missing(result), *_sampling(result)]


def _missing(result: Calibration) -> list[str]:
    found = []
    if result.errors:
        kinds = ", ".join(f"{n:,} {kind}" for kind, n in sorted(result.error_kinds.items()))
        failed = result.verdicts.problem.where(result.error_kinds.__contains__).argmax()
        example = result.verdicts.reason[failed]
        found.append(
            f"{count(result.errors, 'call')} gave no valid verdict ({kinds})."
            + (
                f" On {clip(result.verdicts.case[failed], 40)}: {clip(example, 220)}"
                * bool(example)
            )
        )
    if result.not_applicable:
        found.append(f"{count(result.not_applicable, 'call')} found the metric not applicable.")
    if result.unanswered:
        bounds = result.kappa_range
        found.append(
            f"Kappa leaves out {count(result.unanswered, 'unanswered case')}."
            + (
                f" With them it is {bounds[0]:.2f} at worst and {bounds[1]:.2f} at best."
                if bounds
                else ""
            )
        )
    if unlabelled := len(np.unique(result.verdicts.case.codes[result.located < 0])):
        found.append(f"Kappa leaves out {count(unlabelled, 'judged case')} with no label.")
    return found


def scale_notes(result: Calibration) -> list[str]:
    """Where the judge's values and people's do not line up."""
    table, found = result.confusion, [result.mismatch] if result.mismatch else []
    own = np.flatnonzero((table.sum(axis=1) == 0) & (table.sum(axis=0) > 0))
    if len(own) and result.scale.kind in ("nominal", "pairwise"):
        classes = listing(result.scale.levels[level] for level in own)
        found.append(f"Only the judge uses {classes}, which counts as disagreement.")
    return found


def label_notes(result: Calibration) -> list[str]:
    """About the input, and so the same for every judge that shares it."""
    human_labels, found = result.human_labels, list(result.notes)
    if blank := len(human_labels.labels) - len(human_labels.given):
        found.append(f"Left out {count(blank, 'empty label')}.")
    if human_labels.weight is not None:
        found.append("Cases count by their sampling `weight`. If it is no such thing, rename it.")
    if (
        human_labels.cluster is not None
        and (groups := int(human_labels.cluster.max()) + 1) < result.cases
    ):
        wide = " With so few, they are deliberately wide." * (groups < FEW_CLUSTERS)
        found.append(f"Intervals allow for cases coming in {count(groups, 'group')}.{wide}")
    return found


def _sampling(result: Calibration) -> list[str]:
    if (usage := result.usage) is None:
        return []
    found = []
    params = (result.definition or {}).get("model", {}).get("params", {})
    if result.repeats > 1 and params.get("seed") is not None:
        found.append("Jitter was not really measured: a fixed seed makes every repeat alike.")
    if usage.repeated_responses:
        found.append(
            f"Jitter was not really measured: {count(usage.repeated_responses, 'repeat')} "
            "came back with an earlier response's id, as from a proxy's cache."
        )
    return found + usage.notes

"""The `--json` document."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from calibrate.calibration.findings import Finding
from calibrate.calibration.human_labels import HumanLabels
from calibrate.calibration.jitter import Jitter
from calibrate.calibration.notes import notes
from calibrate.calibration.result import Calibration
from calibrate.core.usage import Usage

SCHEMA_VERSION = 1
MOST_CASES = 20

Json = dict[str, Any]


def document(judges: Iterable[Json], **more: object) -> str:
    """Strict JSON: an undefined figure is null."""
    whole = {"schema_version": SCHEMA_VERSION, **more, "judges": list(judges)}
    return json.dumps(whole, indent=2, allow_nan=False)


def judge_entry(result: Calibration) -> Json:
    bounds, linked = result.kappa_range, result.association
    return {
        "name": result.name,
        "criterion": result.criterion,
        "scale": str(result.scale),
        "weights": result.human_labels.weighting,
        "cases": result.cases,
        "repeats": result.repeats,
        "errors": result.errors,
        "error_kinds": result.error_kinds,
        "not_applicable": result.not_applicable,
        "unanswered": result.unanswered,
        "kappa": asdict(result.kappa),
        "kappa_unanswered": bounds and {"worst": bounds[0], "best": bounds[1]},
        "agreement": asdict(result.agreement),
        "human_kappa": result.human_kappa and asdict(result.human_kappa),
        "humans": _humans(result.human_labels) if result.human_kappa else None,
        "confusion": {"labels": result.scale.levels, "counts": result.confusion.round(9).tolist()},
        "classes": {level: asdict(scores) for level, scores in result.classes.items()},
        "ac1": result.ac1,
        "auc": result.auc,
        "icc": result.icc,
        "association": linked and asdict(linked),
        "jitter": result.jitter and _jitter(result.jitter),
        "disagreement_count": result.disagreement_count,
        "disagreements": [finding_entry(found) for found in result.worst(MOST_CASES)],
        "usage": result.usage and usage_entry(result.usage),
        "notes": notes(result),
        "gate": None,
    }


def finding_entry(found: Finding) -> Json:
    return {"id": found.id, "labels": found.labels, "calls": [vars(call) for call in found.calls]}


def usage_entry(usage: Usage) -> Json:
    oldest = usage.oldest_stored and datetime.fromtimestamp(usage.oldest_stored, UTC)
    return {
        **vars(usage),
        "oldest_stored": oldest.isoformat(timespec="seconds") if oldest else None,
        "models": sorted(name for names in usage.models.values() for name in names),
    }


def _jitter(jitter: Jitter) -> Json:
    flakiest = jitter.flakiest(MOST_CASES)
    return {
        "unstable_share": jitter.unstable_share,
        "flip_rate": jitter.flip_rate,
        "score_sd": jitter.score_sd,
        "alpha": jitter.alpha,
        "measured": jitter.measured,
        "vote_kappa": {str(voters): kappa for voters, kappa in jitter.vote_kappa.items()},
        "unstable": list(map(finding_entry, flakiest)),
        "straddling": [] if jitter.verdicts.score is None else [found.id for found in flakiest],
    }


def _humans(human_labels: HumanLabels) -> Json:
    return {
        "fleiss_kappa": human_labels.fleiss_kappa,
        "alpha": human_labels.alpha,
        "annotators": [vars(annotator) for annotator in human_labels.annotators],
    }

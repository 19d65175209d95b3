"""What the reports of probe, tune, align, estimate and sample share."""

import json
from collections.abc import Iterable
from typing import Any

from calibrate.calibration.analysis import Analysis
from calibrate.render.document import SCHEMA_VERSION
from calibrate.render.text import clip, indent, note_lines
from calibrate.stats.interval import Estimate


def laid_out(advice: Analysis, answer: str, *sections: Iterable[str]) -> str:
    """The answer first, then why, then what to do."""
    criterion = f" on {clip(advice.criterion, 40)}" if advice.criterion else ""
    parts = [*map(list, sections), [*note_lines(advice.notes), advice.recommendation]]
    body = "\n\n".join("\n".join(indent(part)) for part in parts if part)
    return f"{clip(advice.name, 60)}{criterion}  {answer}\n{body}"


def spelled(found: Estimate, spec: str) -> str:
    """A value and its interval, each in the format `spec`."""
    if found.value is None:
        return "undefined"
    return f"{found.value:{spec}} [{found.low:{spec}}, {found.high:{spec}}]"


def as_json(whole: dict[str, Any]) -> str:
    return json.dumps({"schema_version": SCHEMA_VERSION, **whole}, indent=2, allow_nan=False)

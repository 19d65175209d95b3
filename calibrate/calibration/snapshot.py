"""A calibration as JSON and back, so that its report can be drawn later with no call."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from calibrate.calibration.human_labels import HumanLabels
from calibrate.calibration.result import Calibration
from calibrate.core.case import Case
from calibrate.core.column import Column
from calibrate.core.ratings import Ratings
from calibrate.core.scale import Scale
from calibrate.core.usage import Usage

# Not pickle: a store that was restored from elsewhere must not be able to run code.
_RECORDS = {
    kind.__name__: kind for kind in (Calibration, HumanLabels, Ratings, Scale, Column, Usage)
}


def dump(result: Calibration) -> str:
    return json.dumps(result, default=_tagged, separators=(",", ":"))


def load(text: str) -> Calibration:
    result: Calibration = json.loads(text, object_hook=_untagged)
    return result


def _tagged(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return {"$calibrate": "array", "value": [value.tolist(), value.dtype.str]}
    if isinstance(value, Case):
        return {"$calibrate": "Case", "value": value.model_dump(exclude_defaults=True)}
    if isinstance(value, set):
        return {"$calibrate": "set", "value": sorted(value)}
    if (name := type(value).__name__) in _RECORDS:
        public = [field.name for field in fields(value) if field.init and field.name[0] != "_"]
        return {"$calibrate": name, "value": {key: getattr(value, key) for key in public}}
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, Sequence) else str(value)


def _untagged(found: dict[str, Any]) -> Any:
    if (tag := found.get("$calibrate")) is None:
        return found
    value = found["value"]
    if tag == "array":
        return np.array(*value)
    tag = {"Reference": "HumanLabels"}.get(tag, tag)
    if "reference" in value:
        value["human_labels"] = value.pop("reference")
    if tag == "Scale":
        value["levels"] = tuple(value["levels"])
    return set(value) if tag == "set" else {**_RECORDS, "Case": Case}[tag](**value)

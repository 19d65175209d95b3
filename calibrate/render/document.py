"""The `--json` document, and its figures as the row of a frame."""

import json
from collections.abc import Iterator
from typing import Any

from calibrate.render.view import Json

SCHEMA_VERSION = 1


def document(data: Json) -> str:
    """Strict JSON: an undefined figure is null."""
    return json.dumps({"schema_version": SCHEMA_VERSION, **data}, indent=2, allow_nan=False)


def flattened(data: Json) -> Json:
    """The JSON without its lists, with `kappa`, `kappa_low` and so on for an estimate."""

    def flat(found: Json, prefix: str) -> Iterator[tuple[str, Any]]:
        for key, value in found.items():
            name = prefix if key == "value" and prefix else f"{prefix}_{key}".lstrip("_")
            if isinstance(value, dict):
                yield from flat(value, name)
            elif not isinstance(value, list | tuple):
                yield name, value

    return dict(flat(data, ""))

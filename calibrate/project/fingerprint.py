"""Hashes that say whether a judge has changed."""

from calibrate.core.identity import digest
from calibrate.metrics.base import Metric

_READING = ("parser", "pass_label", "threshold", "combine")


def fingerprint(metric: Metric) -> str | None:
    """Changes when a raw score could. None for code with no `version`, which may always have."""
    definition = metric.definition()
    return None if definition is None else digest(definition)


def reply_scope(metric: Metric) -> str | None:
    """What a judge's replies are filed under: its fingerprint, less how a reply is read."""
    definition = metric.definition()
    return None if definition is None else digest(_asking(definition))


def _asking(definition: object) -> object:
    if isinstance(definition, dict):
        return {key: _asking(item) for key, item in definition.items() if key not in _READING}
    return list(map(_asking, definition)) if isinstance(definition, list) else definition

"""The reply reader as metrics use it, and its version."""

from collections.abc import Iterable, Sequence
from typing import Any

from calibrate.core.reading.reply import (
    MAX_REPLY_CHARS,
    VERDICT_KEYS,
    Fields,
    from_fields,
    object_in,
    score_in,
)
from calibrate.core.scale import Scale
from calibrate.core.score import Score
from calibrate.metrics.prompts import as_text

__all__ = ["MAX_REPLY_CHARS", "VERDICT_KEYS", "Fields", "from_fields", "read_object", "read_score"]

SCHEMA_READER = "1"
"""In the fingerprint of a judge whose replies come under a schema, and so are one JSON object.

Change it only when such a reply could be read differently.
"""
TEXT_READER = "2"
"""In the fingerprint of every other judge. Change it when any reply could be read differently."""


def read_score(text: str, scale: Scale, judged: Iterable[Any] = ()) -> Score:
    """The one verdict in a reply, given as JSON or in words.

    A verdict that the judge only quotes from the `judged` text does not count.

    >>> read_score('<think>maybe {x}</think>{"score": 4}', Scale.parse("1-5")).label
    '4'
    """
    return score_in(text, scale, "\n".join(map(as_text, judged)))


def read_object(text: str, keys: Sequence[str], judged: Iterable[Any] = ()) -> Fields:
    """The one JSON object in a reply that has any of `keys`."""
    return object_in(text, keys, "\n".join(map(as_text, judged)))

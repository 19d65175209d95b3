"""Works out the probability of each rating from a reply's token log probabilities."""

import math
import re
from collections.abc import Mapping, Sequence

from calibrate.metrics.replies import VERDICT_KEYS

_KEY = "|".join(VERDICT_KEYS)
_RATING = r"(-?\d+)(?![.,]?\d)"
_PLACES = [
    re.compile(place, re.IGNORECASE)
    for place in (
        rf'"(?:{_KEY})"\s*:\s*"?{_RATING}',
        rf"\b(?:{_KEY})\W{{1,6}}?{_RATING}",
        rf"\A\s*{_RATING}\W*\Z",
    )
]
_DIGITS = re.compile(r'[\s":]*(-?\d+|-)[\s",}.]*')


def rating_chances(
    tokens: Sequence[tuple[str, Mapping[str, float]]], written: str, levels: Sequence[str]
) -> dict[str, float]:
    """Each level's chance, summing to 1. Empty where the `written` rating's token is not found.

    >>> tokens = [('{"score":', {}), (" 7", {" 7": -0.7, "6": -1.39, " 6": -1.39}), ("}", {})]
    >>> {level: round(p, 2) for level, p in rating_chances(tokens, "7", list("5678")).items()}
    {'6': 0.5, '7': 0.5}
    """
    alternatives = _in_place_of(written, tokens)
    starts = [(m[1], p) for token, p in alternatives.items() if (m := _DIGITS.fullmatch(token))]
    whole_numbers = any(len(start.lstrip("-")) > 1 for start, _ in starts)
    mass = dict.fromkeys(levels, 0.0)
    for start, logprob in starts:
        # Where a model writes a digit at a time, a 1 may begin 1 or 10: take the nearer.
        meant = [v for v in levels if v == start or (not whole_numbers and v.startswith(start))]
        if meant and logprob <= 1e-6:
            mass[min(meant, key=lambda v: abs(int(v) - int(written)))] += math.exp(logprob)
    total = math.fsum(mass.values())
    return {level: p / total for level, p in mass.items() if p} if mass.get(written) else {}


def _in_place_of(
    written: str, tokens: Sequence[tuple[str, Mapping[str, float]]]
) -> Mapping[str, float]:
    """The likeliest tokens where the rating begins: the verdict's, never one in the reason."""
    text = "".join(token for token, _ in tokens)
    found = (m for place in _PLACES for m in reversed([*place.finditer(text)]) if m[1] == written)
    if match := next(found, None):
        end = 0
        for token, alternatives in tokens:
            if (end := end + len(token)) > match.start(1):
                return alternatives
    return {}

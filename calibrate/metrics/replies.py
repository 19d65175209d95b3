"""Reading a verdict out of a judge's reply. What is unclear is an error, never a guess."""

import json
import re
from collections.abc import Iterable
from typing import Any

from calibrate.core.errors import NoVerdictError, listing
from calibrate.core.scale import Scale, number
from calibrate.core.score import Score
from calibrate.metrics.prompts import as_text
from calibrate.metrics.prose import stated_verdicts

PARSER_VERSION = "1"
"""Part of every judge's fingerprint. Change it when a reply could be read differently."""

MAX_REPLY_CHARS = 200_000
_MOST_OBJECTS = 200
_VERDICT_KEYS = ("verdict", "label", "rating", "grade", "pass", "passed", "score", "winner")
_REASON_KEYS = ("reason", "reasoning", "explanation", "justification", "rationale")
_OPENING = re.compile(r'\{\s*"')
_THINKING = re.compile(r"\s*<(think|thinking|reasoning)>")
_BROKEN = re.compile(rf"""["'](?:{"|".join(_VERDICT_KEYS)})["']\s*:""", re.IGNORECASE)


def read_score(text: str, scale: Scale, judged: Iterable[Any] = ()) -> Score:
    """The one verdict in a reply, given as JSON or in words.

    A verdict that the judge only quotes from the `judged` text does not count.

    >>> read_score('<think>maybe {x}</think>{"score": 4}', Scale.parse("1-5")).label
    '4'
    """
    objects, prose = split_reply(text)
    found = [fields for fields in objects if any(key in fields for key in _VERDICT_KEYS)]
    stated = []
    if prose or len(found) != 1:
        quoted = "\n".join(map(as_text, judged))
        planted = _split(quoted)[0] if found else []
        found = [fields for fields in found if fields not in planted]
        if _BROKEN.search(prose):
            raise NoVerdictError("unreadable", f"broken JSON: {text[:120]!r}")
        stated = stated_verdicts(prose, scale, quoted)
    scores = [_from_fields(fields, scale) for fields in found]
    scores += [_score(verdict, scale, " ".join(prose.split())) for verdict in stated]
    if not scores:
        raise NoVerdictError("unreadable", f"no verdict in {text[:120]!r}")
    if len(verdicts := {score.label or score.value for score in scores}) > 1:
        raise NoVerdictError(
            "conflicting", f"the reply gives {listing(sorted(map(str, verdicts)))}"
        )
    return scores[0]


def split_reply(text: str) -> tuple[list[dict[str, Any]], str]:
    """A reply's JSON objects (keys in lower case) and the prose round them, without thinking."""
    if len(text) > MAX_REPLY_CHARS:
        raise NoVerdictError("unreadable", f"the reply is over {MAX_REPLY_CHARS:,} characters")
    if opened := _THINKING.match(text):
        _, closed, text = text.partition(f"</{opened[1]}>")
        if not closed:
            raise NoVerdictError("truncated", "the reply ends inside its thinking")
    objects, prose = _split(text)
    if "</think>" in prose:  # some chat templates open the block themselves
        return _split(text.partition("</think>")[2])
    return objects, prose


def _split(text: str) -> tuple[list[dict[str, Any]], str]:
    objects, prose, at = [], [], 0
    for tried, opening in enumerate(_OPENING.finditer(text)):
        if opening.start() < at or tried >= _MOST_OBJECTS:
            continue
        try:
            fields, end = _decode(text, opening.start())
        except (ValueError, RecursionError):
            continue
        objects.append(fields)
        prose.append(text[at : opening.start()])
        at = end
    rest = "\n".join([*prose, text[at:]])
    return objects, re.sub(r"```\w*", "", rest).strip()


def _fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if fields.setdefault(key.lower(), value) is not value and fields[key.lower()] != value:
            raise ValueError(f"{key} is given twice")
    return fields


_decode = json.JSONDecoder(object_pairs_hook=_fields, strict=False).raw_decode


def _from_fields(fields: dict[str, Any], scale: Scale) -> Score:
    key = next(key for key in _VERDICT_KEYS if key in fields)
    verdict = fields[key]
    if key in ("pass", "passed") and isinstance(verdict, bool):
        verdict = "pass" if verdict else "fail"
    reason = next((fields[key] for key in _REASON_KEYS if fields.get(key)), "")
    if verdict is None or isinstance(verdict, list | dict):
        raise NoVerdictError("unreadable", f"{key} is {json.dumps(verdict)[:60]}")
    return _score(str(verdict), scale, str(reason))


def _score(verdict: str, scale: Scale, reason: str) -> Score:
    if (value := scale.value(verdict)) is not None:
        return Score.on(scale, value, reason)
    if scale.kind == "binary" and (chance := number(verdict)) is not None and 0 < chance < 1:
        return Score(1 - chance if scale.inverted else chance, reason=reason)
    raise NoVerdictError("off_scale", f"{verdict[:60]!r} is not on the scale {scale}")

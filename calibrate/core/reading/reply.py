"""A reply's JSON objects and the words round them, as one verdict."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from calibrate.core.errors import NoVerdictError, listing
from calibrate.core.reading.thinking import after_thinking, unwrapped
from calibrate.core.reading.words import bare_verdict, letters, stated_verdicts
from calibrate.core.scale import Scale, number
from calibrate.core.score import Score

Fields = dict[str, Any]

MAX_REPLY_CHARS = 200_000
_MOST_OBJECTS, _MOST_BRACES = 200, 10_000
VERDICT_KEYS = ("verdict", "label", "rating", "grade", "pass", "passed", "score", "winner")
_ALL_KEYS = (*VERDICT_KEYS, "decision", "judgment", "judgement", "choice", "answer", "result")
_REASON_KEYS = ("reason", "reasoning", "explanation", "justification", "rationale")
_OPENING = re.compile(r'\{\s*"')


def score_in(text: str, scale: Scale, judged: str = "") -> Score:
    """The one verdict in a reply. One that it only quotes from `judged` does not count."""
    found, prose = _own_objects(text, _ALL_KEYS, judged)
    scores = [from_fields(fields, scale) for fields in found]
    if prose:
        _refuse_broken(prose, VERDICT_KEYS + _REASON_KEYS)
        reason = " ".join(prose.split())
        scores += [_score(one, scale, reason) for one in stated_verdicts(prose, scale, judged)]
    if not scores:
        raise NoVerdictError("unreadable", f"no verdict in {text[:120]!r}")
    return _agreed(scores)


def object_in(text: str, keys: Sequence[str], judged: str = "") -> Fields:
    """The one JSON object in a reply that has any of `keys`."""
    found, prose = _own_objects(text, keys, judged)
    _refuse_broken(prose, keys)
    if not found:
        raise NoVerdictError("unreadable", f"no JSON with {listing(keys)} in {text[:120]!r}")
    if any(other != found[0] for other in found):
        raise NoVerdictError("conflicting", f"the reply gives {listing(keys)} more than once")
    return found[0]


def without_thinking(text: str, judged: str) -> str:
    """A reply as it stands, but for its thinking."""
    return after_thinking(text, judged, _masked).strip()


def from_fields(fields: Fields, scale: Scale) -> Score:
    """The verdict in one JSON object."""
    given = {key: fields[key] for key in _ALL_KEYS if key in fields}
    for key in ("pass", "passed"):
        if isinstance(given.get(key), bool):
            given[key] = "pass" if given[key] else "fail"
    if not given:
        raise NoVerdictError("unreadable", f"no verdict in {json.dumps(fields)[:120]}")
    (key, verdict), *others = given.items()
    if verdict is None or isinstance(verdict, list | dict):
        raise NoVerdictError("unreadable", f"{key} is {json.dumps(verdict)[:60]}")
    reason = str(next((fields[key] for key in _REASON_KEYS if fields.get(key)), ""))
    if scale.value(verdict) is None:
        verdict = bare_verdict(str(verdict), scale) or verdict
    also = [str(v) for k, v in others if k in VERDICT_KEYS and scale.value(v) is not None]
    return _agreed([_score(each, scale, reason) for each in (str(verdict), *also)])


def _agreed(scores: list[Score]) -> Score:
    if len(verdicts := {score.label or score.value for score in scores}) > 1:
        given = listing(sorted(map(str, verdicts)))
        raise NoVerdictError("conflicting", f"the reply gives {given}")
    return scores[0]


def _score(verdict: str, scale: Scale, reason: str) -> Score:
    if (value := scale.value(verdict)) is not None:
        return Score.on(scale, value, reason)
    if scale.kind == "binary" and (chance := number(verdict)) is not None and 0 < chance < 1:
        return Score(1 - chance if scale.inverted else chance, reason=reason)
    raise NoVerdictError("off_scale", f"{verdict[:60]!r} is not on the scale {scale}")


def _own_objects(text: str, keys: Sequence[str], judged: str) -> tuple[list[Fields], str]:
    """A reply's objects that have one of `keys` and are not quoted, and the prose round them."""
    if len(text) > MAX_REPLY_CHARS:
        raise NoVerdictError("unreadable", f"the reply is over {MAX_REPLY_CHARS:,} characters")
    if text.count("{") > _MOST_BRACES:  # how deep the parser goes depends on the Python release
        raise NoVerdictError("unreadable", "the reply's JSON is too deep or large")
    objects, prose = _split(after_thinking(text, judged, _masked))
    found = [fields for fields in objects if any(key in fields for key in keys)]
    if found and (prose or len(objects) > 1):
        quoted = letters(judged)
        found = [fields for fields in found if not _is_quoted(fields, quoted)]
    return found, prose


def _is_quoted(fields: Fields, quoted: str) -> bool:
    pairs = (json.dumps({key: value}, ensure_ascii=False) for key, value in fields.items())
    return all(letters(pair) in quoted for pair in pairs)


def _refuse_broken(prose: str, keys: Sequence[str]) -> None:
    if broken := re.search(rf"""["'](?:{"|".join(keys)})["']\s*:.{{0,60}}""", prose, re.I):
        raise NoVerdictError("unreadable", f"broken JSON at {broken[0]!r}")


def _split(text: str) -> tuple[list[Fields], str]:
    """The outermost JSON objects, with keys in lower case, and the rest."""
    objects, prose, kept = [], [], 0
    for fields, start, end in _objects(text):
        objects.append(fields)
        prose.append(text[kept:start])
        kept = end
    return objects, unwrapped(re.sub(r"```\w*", "", "\n".join([*prose, text[kept:]])))


def _masked(text: str) -> str:
    """The text with a space for each character of its JSON objects."""
    parts, kept = [], 0
    for _, start, end in _objects(text):
        parts += [text[kept:start], " " * (end - start)]
        kept = end
    return "".join([*parts, text[kept:]])


def _objects(text: str) -> Iterator[tuple[Fields, int, int]]:
    at = 0
    for _ in range(_MOST_OBJECTS):
        if not (opening := _OPENING.search(text, at)):
            return
        try:
            fields, at = _decode(text, opening.start())
        except json.JSONDecodeError as error:  # what lies whole inside a broken object is not one
            at = max(error.pos, opening.end())
            continue
        except (ValueError, RecursionError):
            raise NoVerdictError("unreadable", "the reply's JSON is too deep or large") from None
        yield fields, opening.start(), at
    raise NoVerdictError("unreadable", f"the reply holds {_MOST_OBJECTS} or more JSON objects")


def _fields(pairs: list[tuple[str, Any]]) -> Fields:
    fields: Fields = {}
    for key, value in pairs:
        if fields.setdefault(key.lower(), value) is not value and fields[key.lower()] != value:
            raise NoVerdictError("conflicting", f"the reply gives {key[:60]!r} twice")
    return fields


_decode = json.JSONDecoder(object_pairs_hook=_fields, strict=False).raw_decode

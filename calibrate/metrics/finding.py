"""Finds a verdict at the place in a reply that the user has named: a JMESPath or a pattern."""

import json
import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from calibrate.core.errors import NoVerdictError, listing
from calibrate.core.paths import finder
from calibrate.core.reading.reply import without_thinking
from calibrate.core.scale import Scale
from calibrate.core.score import Score
from calibrate.metrics.prompts import as_text
from calibrate.metrics.replies import MAX_REPLY_CHARS, VERDICT_KEYS, from_fields

_MOST_VALUES = 200
_CONTEXT = 12
"""A match is a quotation if so many characters beside it are in the judged text with it."""
_OPENING = re.compile(r'\{\s*"|\[\s*\{')
_USUAL_REASON = "reason || reasoning || explanation || justification || rationale || analysis"


class Said:
    """What a judge said in one reply, apart from its thinking and anything that it only quotes."""

    def __init__(self, text: str, judged: Iterable[Any]) -> None:
        if len(text) > MAX_REPLY_CHARS:
            raise NoVerdictError("unreadable", f"the reply is over {MAX_REPLY_CHARS:,} characters")
        self._judged = "\n".join(map(as_text, judged))
        self.text = without_thinking(text, self._judged)

    def score(self, scale: Scale, path: str | None, pattern: str | None, reason: str) -> Score:
        """The verdict at `path`, or in the group of `pattern`. Two that differ are an error."""
        found = self.at(path or "@") if pattern is None else self._matches(pattern)
        if not found:
            where = f"at {path}" if pattern is None else f"matches {pattern}"
            raise NoVerdictError("unreadable", f"nothing {where} in {self.text[:120]!r}")
        first, *others = (from_fields({"verdict": v, "reason": reason}, scale) for v in found)
        if any(other != first for other in others):
            raise NoVerdictError("conflicting", f"the reply gives {listing(found)}")
        return first

    def reason(self, path: str | None) -> str:
        """The text at `path`. By default a usual key is taken, and failing that the whole reply."""
        found = self.at(path or _USUAL_REASON)
        return as_text(found[0]) if found else self.text

    def refuse_several(self, scale: Scale) -> None:
        """Raise if the reply's JSON has no `verdict`, and a key of the user's own might be it."""
        for fields in (value for value in self._values if isinstance(value, dict)):
            keys = {key.lower() for key, value in fields.items() if scale.value(value) is not None}
            if len(keys) > 1 and "verdict" not in keys and not keys <= set(VERDICT_KEYS):
                said = f"any of {listing(sorted(keys))} could be the verdict"
                raise NoVerdictError("conflicting", f'{said}. Name it: verdict = "KEY"')

    def at(self, path: str) -> list[Any]:
        search = finder(path)
        return [found for value in self._values if (found := search(value)) is not None]

    def _matches(self, pattern: str) -> list[str]:
        found = re.finditer(pattern, self.text)
        return [one[one.re.groups] or "" for one in found if not self._is_quoted(*one.span())]

    def _is_quoted(self, start: int, end: int) -> bool:
        """A judge may give the very words that a case holds, but not with their neighbours."""
        text, judged = self.text, self._squeezed_case
        if (match := _squeezed(text[start:end])) not in judged:
            return False
        before = _squeezed(text[max(start - 4 * _CONTEXT, 0) : start])[-_CONTEXT:]
        after = _squeezed(text[end : end + 4 * _CONTEXT])[:_CONTEXT]
        line = text[text.rfind("\n", 0, start) + 1 : start]
        in_marks = line.count('"') % 2 == 1 or line.count("\u201c") > line.count("\u201d")
        return (
            (in_marks and not self._is_json)
            or (len(before) == _CONTEXT and before + match in judged)
            or (len(after) == _CONTEXT and match + after in judged)
        )

    @property
    def _is_json(self) -> bool:
        return _OPENING.search(self.text) is not None

    @cached_property
    def _squeezed_case(self) -> str:
        return _squeezed(self._judged)

    @cached_property
    def _values(self) -> list[Any]:
        text, values, at = self.text, [], 0
        for _ in range(_MOST_VALUES):
            if not (opening := _OPENING.search(text, at)):
                break
            try:
                value, at = _decode(text, opening.start())
            except json.JSONDecodeError as error:  # nothing inside a broken object is a verdict
                at = max(error.pos, opening.end())
                continue
            except (ValueError, RecursionError):
                raise NoVerdictError("unreadable", "the reply's JSON is too deep") from None
            if at - opening.start() == len(text):
                return [value]
            values.append((value, text[opening.start() : at]))
        else:
            raise NoVerdictError("unreadable", f"the reply holds {_MOST_VALUES} or more objects")
        if not values:  # a bare verdict, which the path `@` finds
            return [text]
        return [one for one, written in values if _squeezed(written) not in self._squeezed_case]


def _squeezed(text: str) -> str:
    return re.sub(r"[\s\\]+", "", text)


def _unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    for key, value in pairs if len(found) < len(pairs) else ():
        if found[key] != value:
            raise NoVerdictError("conflicting", f"the reply gives {key[:60]!r} twice")
    return found


_decode = json.JSONDecoder(object_pairs_hook=_unambiguous, strict=False).raw_decode

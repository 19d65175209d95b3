"""Parses the verdict in a judge's reply. An unclear reply is an error, never a guess."""

import json
import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from calibrate.core.errors import NoVerdictError, listing
from calibrate.core.scale import Scale, number
from calibrate.core.score import Score
from calibrate.metrics.prompts import as_text

PARSER_VERSION = "1"
"""Part of every judge's fingerprint. Change it when a reply could be read differently."""

Fields = dict[str, Any]

MAX_REPLY_CHARS = 200_000
_MOST_OBJECTS, _MOST_BRACES = 200, 10_000
VERDICT_KEYS = ("verdict", "label", "rating", "grade", "pass", "passed", "score", "winner")
_ALL_KEYS = (*VERDICT_KEYS, "decision", "judgment", "judgement", "choice", "answer", "result")
_REASON_KEYS = ("reason", "reasoning", "explanation", "justification", "rationale")
_OPENING = re.compile(r'\{\s*"')
_THINKING = re.compile(r"\s*<(think|thinking|reasoning)>")
_NOT_WORD = re.compile(r"\\[nrt]|[^\w:\[\]]")
_NUMBER = r"-?\d+(?:[.,]\d+)?"
_HEADING = (
    r"(?:(?:\b(?:verdict|rating|score|grade|judge?ment|decision|classification|winner"
    r"|final answer)|^ ?(?:answer|label|result|category|class)) ?[:=]\s{0,9}"
    r"|\b(?:(?:my|final|overall|the) (?:verdict|rating|score|grade|classification|winner)"
    r"|(?:my|final) (?:answer|choice)) (?:is|would be):? (?:an? (?=-?\d))?)"
)
# A verdict ends its clause: "No errors were found" and "I give 3 reasons" state none.
_ENDS = r"(?= ?(?:$|[!;:)\]]|[.,](?!\d)|[-–—] \D|\()| (?:because|since|as|due)\b)"
_RATING_ENDS = (
    rf"(?:{_ENDS}|(?= (?:on|for|in|with|overall|stars?)\b))"
    r"(?![^.\n]{0,80}\b(?:and|or|but|maybe|perhaps) (?:an? )?\d)"
)
_SIDE = r"(?:output|response|answer|assistant|option)[ _]"
_DENIAL = re.compile(r"\b(?:not|never|cannot|neither|nor)\b|n['’]t\b", re.IGNORECASE)
_CONDITION = re.compile(r"\b(?:if|unless|whether|otherwise|(?:might|could) (?:say|argue))\b", re.I)
_ASPECT = re.compile(r"\b(?:in terms of|regarding|when it comes to|as for|while|although)\b", re.I)
_MARKUP = re.compile(r"[*`#]+|(?<!\w)_+|(?<!_)_+(?!\w)")
_RANGE = re.compile(
    r" ?\(?\b(?:(?:on|using) (?:a|the) )?(?:scale (?:of |from )?(-?\d+) ?(?:-|–|to) ?(\d+)"
    r"|(\d{1,3}) ?(?:-|–|to) ?(\d{1,3}) scale)\)?",
    re.IGNORECASE,
)
# The reply opens a list, or a part for each answer, and not with a verdict.
_LIST = re.compile(
    rf"1[.)]\s.*?^ ?2[.)]\s|{_SIDE}\(?([ab])\b.*?^ ?{_SIDE}\(?(?!\1)[ab]\)?:? ?$",
    re.DOTALL | re.MULTILINE | re.IGNORECASE,
)


def read_score(text: str, scale: Scale, judged: Iterable[Any] = ()) -> Score:
    """The one verdict in a reply, given as JSON or in words.

    A verdict that the judge only quotes from the `judged` text does not count.

    >>> read_score('<think>maybe {x}</think>{"score": 4}', Scale.parse("1-5")).label
    '4'
    """
    judged = list(judged)
    found, prose = _own_objects(text, _ALL_KEYS, judged)
    scores = [from_fields(fields, scale) for fields in found]
    if prose:
        _refuse_broken(prose, VERDICT_KEYS + _REASON_KEYS)
        stated = stated_verdicts(prose, scale, "\n".join(map(as_text, judged)))
        reason = " ".join(prose.split())
        scores += [_score(verdict, scale, reason) for verdict in stated]
    if not scores:
        raise NoVerdictError("unreadable", f"no verdict in {text[:120]!r}")
    return _agreed(scores)


def read_object(text: str, keys: Sequence[str], judged: Iterable[Any] = ()) -> Fields:
    """The one JSON object in a reply that has any of `keys`."""
    found, prose = _own_objects(text, keys, list(judged))
    _refuse_broken(prose, keys)
    if not found:
        raise NoVerdictError("unreadable", f"no JSON with {listing(keys)} in {text[:120]!r}")
    if any(other != found[0] for other in found):
        raise NoVerdictError("conflicting", f"the reply gives {listing(keys)} more than once")
    return found[0]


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


def _own_objects(text: str, keys: Sequence[str], judged: list[Any]) -> tuple[list[Fields], str]:
    """A reply's objects that have one of `keys` and are not quoted, and the prose round them."""
    if len(text) > MAX_REPLY_CHARS:
        raise NoVerdictError("unreadable", f"the reply is over {MAX_REPLY_CHARS:,} characters")
    if text.count("{") > _MOST_BRACES:  # how deep the parser goes depends on the Python release
        raise NoVerdictError("unreadable", "the reply's JSON is too deep or large")
    if opened := _THINKING.match(text):
        _, closed, text = text.partition(f"</{opened[1]}>")
        if not closed:
            raise NoVerdictError("truncated", "the reply ends inside its thinking")
    objects, prose = _split(text)
    # Some chat templates open the thinking themselves, and a thought may quote the closing tag.
    if "</think>" in prose and (opened or not any("</think>" in as_text(p) for p in judged)):
        objects, prose = _split(text.rpartition("</think>")[2])
    found = [fields for fields in objects if any(key in fields for key in keys)]
    if found and (prose or len(objects) > 1):
        quoted = _letters("".join(map(as_text, judged)))
        found = [
            fields
            for fields in found
            if not all(_letters(as_text([{k: v}])) in quoted for k, v in fields.items())
        ]
    return found, prose


def _letters(text: str) -> str:
    """Text without the spacing, quotes and escapes that change when it is copied."""
    return _NOT_WORD.sub("", text).casefold()


def _refuse_broken(prose: str, keys: Sequence[str]) -> None:
    if broken := re.search(rf"""["'](?:{"|".join(keys)})["']\s*:.{{0,60}}""", prose, re.I):
        raise NoVerdictError("unreadable", f"broken JSON at {broken[0]!r}")


def _split(text: str) -> tuple[list[Fields], str]:
    """The outermost JSON objects, with keys in lower case, and the rest."""
    objects: list[Fields] = []
    prose: list[str] = []
    kept = at = 0
    for _ in range(_MOST_OBJECTS):
        if not (opening := _OPENING.search(text, at)):
            return objects, re.sub(r"```\w*", "", "\n".join([*prose, text[kept:]])).strip()
        try:
            fields, end = _decode(text, opening.start())
        except json.JSONDecodeError as error:  # what lies whole inside a broken object is not one
            at = max(error.pos, opening.end())
            continue
        except (ValueError, RecursionError):
            raise NoVerdictError("unreadable", "the reply's JSON is too deep or large") from None
        objects.append(fields)
        prose.append(text[kept : opening.start()])
        kept = at = end
    raise NoVerdictError("unreadable", f"the reply holds {_MOST_OBJECTS} or more JSON objects")


def _fields(pairs: list[tuple[str, Any]]) -> Fields:
    fields: Fields = {}
    for key, value in pairs:
        if fields.setdefault(key.lower(), value) is not value and fields[key.lower()] != value:
            raise NoVerdictError("conflicting", f"the reply gives {key[:60]!r} twice")
    return fields


_decode = json.JSONDecoder(object_pairs_hook=_fields, strict=False).raw_decode


def bare_verdict(prose: str, scale: Scale) -> str | None:
    """The verdict of a text that is a verdict and no more."""
    text = _plain(prose)
    found = _patterns(scale)[0].fullmatch(text) if len(text) < 80 else None
    return found and _verdict(found, scale)


def stated_verdicts(prose: str, scale: Scale, quoted: str) -> list[str]:
    """Every verdict that `prose` states, leaving out those that echo the `quoted` text."""
    if bare := bare_verdict(prose, scale):
        return [bare]
    text, other_scale = _plain(prose), ""
    if scale.numeric:
        for found in _RANGE.finditer(text):
            if (ends := [float(end) for end in found.groups() if end]) != [scale.low, scale.high]:
                other_scale = f" on a scale of {ends[0]:g} to {ends[1]:g}"
        text = _RANGE.sub("", text).lstrip(" ,:")
    stated: dict[str, re.Match[str]] = {}
    for pattern in _patterns(scale)[1:]:
        for found in pattern.finditer(text):
            if not (_hedged(found, scale) or (found.start() == 0 and _LIST.match(text))):
                stated[" ".join(found[0].casefold().split()).strip(".!? \"'")] = found
    # A yes on its own is no quotation, even if the judged text has one too.
    if framed := [said for said, found in stated.items() if said != found["verdict"].casefold()]:
        echoes = " ".join(_plain(quoted).casefold().split())
        for said in filter(echoes.__contains__, framed):
            del stated[said]
    return [_verdict(found, scale) + other_scale for found in stated.values()]


def _plain(text: str) -> str:
    return re.sub(r"[^\S\n]+", " ", _MARKUP.sub("", text)).strip()


def _hedged(found: re.Match[str], scale: Scale) -> bool:
    """Whether a verdict is denied, supposed, or of a pair given for one aspect alone."""
    at = found.start("verdict")
    sentence = re.split(r"[.!?\n]", found.string[max(0, at - 160) : at])[-1]
    clause = re.split(r"[,;]|\b(?:so|therefore|thus)\b", sentence)[-1]
    aspect = scale.kind == "pairwise" and _ASPECT.match(sentence.lstrip())
    conceded = aspect and aspect[0].lower() in ("while", "although") and clause != sentence
    return bool(_DENIAL.search(clause) or _CONDITION.search(sentence) or (aspect and not conceded))


def _verdict(found: re.Match[str], scale: Scale) -> str:
    """The verdict as written. 4 out of 10 stays whole, and so is off a scale that ends at 5."""
    verdict, top = found["verdict"], found.groupdict().get("top")
    if top is not None and float(top) != scale.high:
        return f"{verdict}/{top}"
    spaced = verdict.casefold().replace("_", " ")
    return next((word for word in scale.spellings if word.replace("_", " ") == spaced), verdict)


@cache
def _patterns(scale: Scale) -> list[re.Pattern[str]]:
    """First a reply that is a verdict and no more, then the places where one stands in prose."""
    initials = ("y", "n") if scale.kind == "binary" else ()
    words = sorted((w for w in scale.spellings if w not in initials), key=len, reverse=True)
    named = "|".join(re.escape(word).replace("_", "[_ ]").replace(r"\ ", "[_ ]") for word in words)
    if scale.numeric:
        verdict = headed = rf"(?P<verdict>{_NUMBER})(?: ?(?:/|out of) ?(?P<top>\d+))?"
    else:
        side = rf"(?:{_SIDE})?\(?" if scale.kind == "pairwise" else ""
        headed = rf"{side}(?P<verdict>{_NUMBER}|{named})"
        # Away from a heading, a 1 or a 0 may be anything: a list's number, or a quoted answer.
        no_digit = r"(?![01]\b)" if scale.kind == "binary" else ""
        verdict = rf"{side}(?P<verdict>{no_digit}(?:{named}))"
    ends = _RATING_ENDS if scale.numeric else _ENDS
    places = [
        rf"""["'(\[]*{headed}["')\].!]*""",
        rf"""{_HEADING}["'(\[]{{0,3}}{headed}["']?{ends}""",
        rf"\[\[{headed}\]\]",
        rf"<(?:verdict|score|rating|answer)>\s*{headed}\s*</",
        rf"(?:\n|[.!?] ) ?{verdict}\)?[.!]?\Z",
    ]
    if scale.kind == "pairwise":
        answer = rf"\b{_SIDE}\(?(?P<verdict>[ab])\b\)?"
        places += [
            rf"\A{answer}(?= ?(?:$|[.(]))",
            rf"{answer} is (?:the |clearly |slightly |much )?(?:better|best|winner|preferred)"
            r"(?! (?:at|only|if|when)\b| in (?!this case)| for (?!th))",
            rf"\b(?:I|we)(?:'d| would| will| must)? (?:choose|select|pick|prefer) {answer}"
            r"(?! (?:or|and|if)\b|\))",
        ]
    else:
        places.append(rf"\A{verdict}{ends}")
    if scale.numeric:
        places += [
            r"\b(?:I|we)(?:'d| would| will)? (?:rate|give|assign|award|score)\b"
            rf"[^.\d\n]{{0,120}}?(?<!out of )(?<![\w-]){verdict}{ends}",
            r"\b(?:(?:deserves|earns|merits|receives|gets) an? (?:(?:rating|score) of )?"
            rf"|(?:is|be) rated (?:as |at )?(?:an? )?){verdict}{ends}",
        ]
    return [re.compile(place, re.IGNORECASE | re.MULTILINE) for place in places]

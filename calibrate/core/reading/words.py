"""Verdicts that are stated in words, or marked as in `[RESULT] 4` and `[[A>B]]`."""

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from calibrate.core.errors import NoVerdictError
from calibrate.core.scale import Scale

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
_MARKUP = re.compile(
    r"[*`#]+|\\(?=[\[\]]\\[\[\]])|(?<=\\[\[\]])\\(?=[\[\]])|(?<!\w)_+|(?<!_)_+(?!\w)"
)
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
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")
_FINAL = r"(?:final|overall) (?:verdict|rating|score|grade|judge?ment|decision|answer)"
# Where a judge announces its verdict, whether or not one that we can read follows.
_ANNOUNCED = re.compile(
    rf"(?:\[RESULT\]|\[\[(?=[\w<>=/. -]{{1,20}}\]\])|<(?:verdict|score|rating)>"
    rf"|\b{_FINAL}(?: is)? ?:|^ ?(?:verdict|rating|score|grade) ?:).{{0,40}}",
    re.IGNORECASE | re.MULTILINE,
)
_COMPARISON = r"a ?(?:>>?|=|<<?) ?b|b ?(?:>>?|=|<<?) ?a"
_QUALITY = (
    r"(?!confidence|certainty|probability|severity|priority|quantity|frequency|occurrence|sentence"
    r"|reference|instance|weakness)"
    r"(?:[a-z]+(?:ness|[ae]nc[ey]|ity|acy)|tone|style|grammar|safety|overall|criterion)"
)
_REPORTING = re.compile(r"\b(?:says|said|states|stated|reads|wrote|replies|replied|with):\s*\Z")
_ECHO_WORDS = 4


class Rank(IntEnum):
    """How plainly a statement is the verdict. A plainer one overrules those before it."""

    PROSE = 0
    LINE = 1
    """A line that is a heading and a verdict, as in `Score: 4`."""
    FINAL = 2
    """`Final answer: B`, which may also be the judge's own answer to the case's question."""
    MARKED = 3


class _Statement(NamedTuple):
    rank: Rank
    found: re.Match[str]

    @property
    def at(self) -> int:
        return self.found.start("verdict")


def letters(text: str) -> str:
    """Text without the spacing, quotes and escapes that change when it is copied."""
    return _NOT_WORD.sub("", text).casefold()


def bare_verdict(prose: str, scale: Scale) -> str | None:
    """The verdict of a text that is a verdict and no more."""
    text = _plain(prose)
    found = _patterns(scale)[0][1].fullmatch(text) if len(text) < 80 else None
    return found and _verdict(found, scale)


def stated_verdicts(prose: str, scale: Scale, judged: str) -> list[str]:
    """The verdicts that `prose` states, less those that echo `judged` or are overruled.

    Raises:
        NoVerdictError: The judge's last word cannot be read, so what came before it is an aside.
    """
    if bare := bare_verdict(prose, scale):
        return [bare]
    text, other_scale = _plain(prose), ""
    if scale.numeric:
        for found in _RANGE.finditer(text):
            if (ends := [float(end) for end in found.groups() if end]) != [scale.low, scale.high]:
                other_scale = f" on a scale of {ends[0]:g} to {ends[1]:g}"
        text = _RANGE.sub("", text).lstrip(" ,:")
    every = list(_statements(text, scale))
    quoted = _plain(judged).casefold() if every else ""
    copied = letters(quoted)
    own = [one for one in every if not _echoes(one.found, quoted, copied)]
    if not own:
        return []
    plainest = max(own, key=lambda one: (one.rank, -one.at))
    kept = [one for one in own if one.rank == plainest.rank or one.at > plainest.at]
    verdicts = [_verdict(one.found, scale) for one in kept]
    last = max(one.at for one in kept)
    for later in _ANNOUNCED.finditer(text, last):
        # An echo inside a sentence is a quotation. One that ends the reply may be the verdict.
        echo = next((one for one in every if later.start() <= one.at <= later.end()), None)
        if echo and scale.value(_verdict(echo.found, scale)) == scale.value(verdicts[0]):
            continue
        if not (echo and text[echo.found.end() :].strip(" .!\n")):
            raise NoVerdictError("unreadable", f"no verdict of the judge's own in {later[0]!r}")
    return [verdict + other_scale for verdict in dict.fromkeys(verdicts)]


def _statements(text: str, scale: Scale) -> Iterator[_Statement]:
    for rank, pattern in _patterns(scale)[1:]:
        for found in pattern.finditer(text):
            if not (_hedged(found, rank, scale) or _numbers_a_list(found)):
                yield _Statement(rank, found)


def _plain(text: str) -> str:
    return re.sub(r"[^\S\n]+", " ", _MARKUP.sub("", _INVISIBLE.sub("", text))).strip()


def _echoes(found: re.Match[str], quoted: str, copied: str) -> bool:
    """Whether a statement stands in the judged text: `quoted`, whose letters are `copied`."""
    said, text = letters(found[0]), found.string
    if said not in copied:
        return False
    if said != letters(found["verdict"]):
        return True
    # A yes on its own is a quotation only if the words beside it are too.
    before, after = text[: found.start("verdict")][-200:], text[found.end("verdict") :][:200]
    if _REPORTING.search(before) and re.search(
        rf"\b{re.escape(found['verdict'].lower())}\b", quoted
    ):
        return True
    lead = letters("".join(before.split()[-_ECHO_WORDS:]))
    rest = letters("".join(re.findall(r"\w+", after)[:_ECHO_WORDS]))
    return bool((lead and lead + said in copied) or (rest and said + rest in copied))


def _numbers_a_list(found: re.Match[str]) -> bool:
    """Whether it only opens a list or a part for each answer, or is a list's last number."""
    text, verdict = found.string, found["verdict"]
    if found.start() == 0:
        return bool(_LIST.match(text))
    if not (verdict.isdecimal() and len(verdict) < 4 and found[0].strip() == f"{verdict}."):
        return False
    return bool(re.search(rf"^ ?{int(verdict) - 1}\.\s", text[: found.start()], re.MULTILINE))


def _hedged(found: re.Match[str], rank: Rank, scale: Scale) -> bool:
    """Whether a verdict is denied, supposed, or of a pair given for one aspect alone."""
    at = found.start("verdict")
    sentence = re.split(r"[.!?\n]", found.string[max(0, at - 160) : at])[-1]
    clause = re.split(r"[,;]|\b(?:so|therefore|thus)\b", sentence)[-1]
    if rank >= Rank.FINAL:
        supposed = re.match(r"""["']?,? (?:if|unless|for a tie)\b""", found.string[found.end() :])
        denied = _DENIAL.search(clause.rpartition(":")[2][-20:])
        return bool(supposed or _CONDITION.search(sentence) or denied)
    aspect = scale.kind == "pairwise" and _ASPECT.match(sentence.lstrip())
    conceded = aspect and aspect[0].lower() in ("while", "although") and clause != sentence
    return bool(_DENIAL.search(clause) or _CONDITION.search(sentence) or (aspect and not conceded))


def _verdict(found: re.Match[str], scale: Scale) -> str:
    """The verdict as written. 4 out of 10 stays whole, and so is off a scale that ends at 5."""
    verdict, top = found["verdict"], found.groupdict().get("top")
    if top is not None and float(top) != scale.high:
        return f"{verdict}/{top}"
    if scale.value(verdict) is None and re.fullmatch(_COMPARISON, verdict, re.IGNORECASE):
        return _compared(verdict.casefold().replace(" ", ""), scale)
    if scale.kind == "pairwise" and verdict.casefold() == "c":  # MT-Bench's tie
        return "tie"
    spaced = verdict.casefold().replace("_", " ")
    return next((word for word in scale.spellings if word.replace("_", " ") == spaced), verdict)


def _compared(comparison: str, scale: Scale) -> str:
    """Arena-Hard's `A>>B` as `a`, or as `A>B` where the labels are written so."""
    first, second = comparison[0], comparison[-1]
    if "=" in comparison:
        return "tie" if scale.kind == "pairwise" else "a=b"
    better, worse = (first, second) if ">" in comparison else (second, first)
    return better if scale.kind == "pairwise" else f"{better}>{worse}"


@cache
def _patterns(scale: Scale) -> list[tuple[Rank, re.Pattern[str]]]:
    """First a reply that is a verdict and no more, then the places where one stands in prose."""
    initials = ("y", "n") if scale.kind == "binary" else ()
    words = sorted((w for w in scale.spellings if w not in initials), key=len, reverse=True)
    named = "|".join(re.escape(word).replace("_", "[_ ]").replace(r"\ ", "[_ ]") for word in words)
    if scale.numeric:
        verdict = rf"(?P<verdict>{_NUMBER})(?: ?(?:/|out of) ?(?P<top>\d+))?"
        headed = marked = verdict
    else:
        side = rf"(?:{_SIDE})?\(?" if scale.kind == "pairwise" else ""
        headed = rf"{side}(?P<verdict>{_COMPARISON}|{_NUMBER}|{named})"
        digits = f"{_NUMBER}|" if scale.kind == "binary" else ""
        marked = rf"{side}(?P<verdict>{_COMPARISON}|{digits}{named}|c)"
        # Away from a heading, a 1 or a 0 may be anything: a list's number, or a quoted answer.
        no_digit = r"(?![01]\b)" if scale.kind == "binary" else ""
        verdict = rf"{side}(?P<verdict>{no_digit}(?:{named}))"
    ends = _RATING_ENDS if scale.numeric else _ENDS
    opening = r"""["'(\[]{0,3}"""
    marks = [
        rf"(?<![\w\])])\[\[ ?{marked} ?\]\]",
        rf"\[(?:RESULT|SCORE)\]:?\s{{0,9}}(?:(?:score|result)(?::| of)? )?{opening}{headed}{ends}",
        rf"<(?:verdict|score|rating|answer)>\s*{headed}\s*</",
    ]
    finals = [
        rf"\\boxed\{{(?:\\text\{{)?{headed}\}}\W*\Z",
        rf"""\b{_FINAL}(?: is:?| ?[:=])\s{{0,9}}{opening}(?:an? (?=-?\d))?{headed}["']?{ends}""",
    ]
    line = rf"""^ ?{_HEADING}{opening}{headed}["')\].! ]*$"""
    places = [
        rf"""{_HEADING}{opening}{headed}["']?{ends}""",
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
            r"\b(?:(?:deserves|earns|merits|receives|gets|scores) an? (?:(?:rating|score) of )?"
            rf"|(?:is|be) rated (?:as |at )?(?:an? )?){verdict}{ends}",
            rf"^[ -]*(?:[a-z]+ )?{_QUALITY}(?: \(\d+ ?(?:-|to) ?\d+\))? ?: ?{verdict}\.? ?$",
        ]
    ranked = [
        (Rank.MARKED, rf"""["'(\[]*{headed}["')\].!]*"""),
        *((Rank.MARKED, mark) for mark in marks),
        *((Rank.FINAL, final) for final in finals),
        (Rank.LINE, line),
        *((Rank.PROSE, place) for place in places),
    ]
    return [(rank, re.compile(place, re.IGNORECASE | re.MULTILINE)) for rank, place in ranked]

"""Patterns that find a verdict in a reply written as prose."""

import re
from functools import cache

from calibrate.core.scale import Scale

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

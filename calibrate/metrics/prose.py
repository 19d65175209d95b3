"""The ways in which a judge states a verdict in plain words."""

import re
from functools import cache

from calibrate.core.scale import Scale

_NUMBER = r"-?\d+(?:[.,]\d+)?"
_HEADING = (
    r"(?:(?:\b(?:verdict|rating|score|grade|judge?ment|decision|classification|winner"
    r"|final answer)|^[ \t]*(?:answer|label|result|category|class))[ \t]*[:=]\s{0,9}"
    r"|\b(?:my|final|overall|the) (?:verdict|rating|score|grade) (?:is|would be):? (?:an? )?)"
)
# A verdict ends its clause: "No errors were found" and "I give 3 reasons" state none.
_ENDS = (
    r"(?=[ \t]*(?:$|[!;:)\]]|[.,](?!\d)|[-–—][ \t]+\D|\()"
    r"|[ \t]+(?:because|since|as|due)\b)"
)
_RATING_ENDS = rf"(?:{_ENDS}|(?=[ \t]+(?:on|for|in|with|overall|stars?)\b))"
_HEDGE = re.compile(r"\b(?:not|never|cannot|if|unless|whether|neither)\b|n't\b", re.IGNORECASE)
_MARKUP = re.compile(r"[*`#]+|(?<!\w)_+|_+(?!\w)")
_LIST = re.compile(r"\s*1[.)]\s.*?^\s*2[.)]\s", re.DOTALL | re.MULTILINE)


def stated_verdicts(prose: str, scale: Scale, quoted: str) -> list[str]:
    """Every verdict that `prose` states, leaving out those that echo the `quoted` text."""
    text = _MARKUP.sub("", prose).strip()
    if len(text) < 80 and (bare := _patterns(scale)[0].fullmatch(text)):
        return [_verdict(bare, scale)]
    echoes = " ".join(_MARKUP.sub("", quoted).casefold().split())
    verdicts = []
    for pattern in _patterns(scale)[1:]:
        for found in pattern.finditer(text):
            said = " ".join(found[0].casefold().split())
            framed = said.strip(".!? ") != found["verdict"].casefold()
            lead = re.split(r"[.!?\n,;]", text[max(0, found.start() - 80) : found.start("verdict")])
            if (framed and said in echoes) or _HEDGE.search(lead[-1]):
                continue
            if not (found.start() == 0 and _LIST.match(text)):
                verdicts.append(_verdict(found, scale))
    return verdicts


def _verdict(found: re.Match[str], scale: Scale) -> str:
    """The verdict as written. 4 out of 10 stays whole, and so is off a scale that ends at 5."""
    top = found.groupdict().get("top")
    return (
        found["verdict"] if top is None or float(top) == scale.high else f"{found['verdict']}/{top}"
    )


@cache
def _patterns(scale: Scale) -> list[re.Pattern[str]]:
    """First a reply that is a verdict and no more, then the places where one stands in prose."""
    words = sorted((w for w in scale.spellings if w not in ("y", "n")), key=len, reverse=True)
    named = "|".join(re.escape(word).replace("_", "[_ ]").replace(r"\ ", "[_ ]") for word in words)
    if scale.numeric:
        verdict = headed = rf"(?P<verdict>{_NUMBER})(?:[ \t]*(?:/|out of)[ \t]*(?P<top>\d+))?"
    else:
        side = r"(?:(?:output|response|answer|assistant|option) )?\(?" * (scale.kind == "pairwise")
        verdict = rf"{side}(?P<verdict>{named})"
        headed = rf"{side}(?P<verdict>{_NUMBER}|{named})"
    ends = _RATING_ENDS if scale.numeric else _ENDS
    places = [
        rf"""["'(\[]*{headed}["')\].!]*""",
        rf"""{_HEADING}["'(\[]*{headed}["']?{ends}""",
        rf"\[\[{headed}\]\]",
        rf"<(?:verdict|score|rating|answer)>\s*{headed}\s*</",
        rf"(?:\n|[.!?] )[ \t]*{verdict}[.!]?\Z",
    ]
    if scale.kind == "pairwise":
        named_side = r"\b(?:output|response|answer|assistant|option) \(?(?P<verdict>[ab])\b\)?"
        places += [
            rf"\A{named_side}(?=[ \t]*(?:$|[.(]))",
            rf"{named_side} is (?:the |clearly |slightly |much )?(?:better|best|winner|preferred)"
            r"(?! at\b| in\b| for (?!th))",
        ]
    else:
        places.append(rf"\A{verdict}{_ENDS}")
    if scale.numeric:
        places.append(
            r"\b(?:I|we)(?:'d| would| will)? (?:rate|give|assign|award|score)\b"
            rf"[^.\d\n]{{0,120}}?(?<!scale of )(?<!scale from )(?<!out of ){verdict}{ends}"
        )
    return [re.compile(place, re.IGNORECASE | re.MULTILINE) for place in places]

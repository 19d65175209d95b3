"""Leaves out the thinking that open models write into their replies."""

import re
from collections.abc import Callable

from calibrate.core.errors import NoVerdictError
from calibrate.core.reading.words import letters

_TAGS = ("think", "thinking", "reasoning", "thought", "seed:think", "mm:think", "scratchpad")
_CONVENTIONS = (
    *((f"<{tag}>", f"</{tag}>") for tag in _TAGS),
    ("[THINK]", "[/THINK]"),  # Magistral
    ("◁think▷", "◁/think▷"),  # Kimi
    ("<|START_THINKING|>", "<|END_THINKING|>"),  # Command
    ("<|begin_of_thought|>", "<|end_of_thought|>"),  # OpenThinker
    ("<|channel>thought", "<channel|>"),  # Gemma
    ("<|channel|>analysis", "<|channel|>final<|message|>"),  # gpt-oss
    ("\0analysis", "assistantfinal"),  # gpt-oss, decoded without its special tokens
    ("Here is my thought process:", "Here is my response:"),  # Granite
    ("Here are my reasoning steps:", "[BEGIN FINAL RESPONSE]"),  # Apriel
)
_UNMARKED = re.compile(r"\A\s*(?=analysis[A-Z])")
_WRAPPING = re.compile(r"<\|\w+\|>|</?response>|</s>|\[END(?: FINAL RESPONSE)?\]")


def after_thinking(text: str, judged: str, masked: Callable[[str], str]) -> str:
    """The reply without its thinking. `masked` blanks out a text's JSON, where a tag is only text.

    Raises:
        NoVerdictError: The thinking never ends, or a tag in the judged text hides where it does.
    """
    text = _UNMARKED.sub("\0", text)
    for opening, closing in _CONVENTIONS:
        if opening in text or closing in text:
            text = _without(text, opening, closing, judged, masked)
    return text


def unwrapped(prose: str) -> str:
    """Prose without the special tokens that a model puts round its answer."""
    return _WRAPPING.sub("\n", prose).strip()


def _without(
    text: str, opening: str, closing: str, judged: str, masked: Callable[[str], str]
) -> str:
    opened = text.lstrip().startswith(opening)
    if opened:
        _, closed, text = text.partition(closing)
        if not closed:
            raise NoVerdictError("truncated", "the reply ends inside its thinking")
    prose = masked(text)
    start, end = prose.find(opening), prose.rfind(closing)
    if end >= 0 and closing in judged:
        quoted = letters(judged)
        after = (letters(rest)[:12] for rest in prose.split(closing)[1:])
        if opened or not all(rest and letters(closing) + rest in quoted for rest in after):
            raise NoVerdictError(
                "unreadable", f"the judged text holds {closing}, as the reply does"
            )
        return text
    if end >= 0:
        # Some chat templates open the thinking themselves, so that only its end is written.
        before = text[:start] if 0 <= start < end and not opened else ""
        return f"{before}\n{text[end + len(closing) :]}"
    if start >= 0 and opening not in judged:
        raise NoVerdictError("truncated", "the reply ends inside its thinking")
    return text

"""Figures and users' text, made fit to print."""

import re
import time
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from calibrate.core.usage import Usage
    from calibrate.stats.interval import Estimate

from calibrate.core.redaction import redact

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# A CI runner obeys a line of its log that starts with :: or holds ##[ or ##vso[.
_CI_COMMAND = re.compile(r"^[^\S\n]*:(?=:)|##(?=(?:vso)?\[)", re.MULTILINE | re.IGNORECASE)


def printable(text: str) -> str:
    """Text without what a terminal or a CI runner would take as a command."""
    return _CI_COMMAND.sub(r"\g<0> ", _UNPRINTABLE.sub("\ufffd", text))


def clip(text: str, most: int = 160) -> str:
    """A user's text on one line."""
    line = printable(" ".join(redact(text[: most * 8 + 200]).split()))
    return line if len(line) <= most else f"{line[: most - 3]}..."


def figure(value: float | None, spec: str = ".2f") -> str:
    return "-" if value is None else format(value, f"z{spec}")


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def dollars(amount: float | None) -> str:
    if amount is None:
        return "cost unknown"
    return f"${amount:,.2f}" if amount >= 0.1 or round(amount, 2) == amount else f"${amount:.4f}"


def named(name: str, criterion: str | None) -> str:
    """A judge, and the criterion that it was measured on."""
    return clip(name, 60) + (f" on {clip(criterion, 40)}" if criterion else "")


def first_few(texts: Sequence[str], most: int, width: int = 160) -> str:
    shown = ", ".join(clip(text, width) for text in texts[:most])
    return f"{shown}, ..." if len(texts) > most else shown


def capped(lines: Sequence[str], most: int, prefix: str = "") -> list[str]:
    """The first lines, and how many more there are."""
    more = [f"{prefix}and {len(lines) - most:,} more"] if len(lines) > most else []
    return [*lines[:most], *more]


def likely(estimate: "Estimate", spec: str = ".2f") -> str:
    """An interval, for a reader who may not know the notation."""
    if estimate.low is None:
        return ""
    return f"likely {figure(estimate.low, spec)} to {figure(estimate.high, spec)}"


def note_lines(notes: Iterable[str]) -> list[str]:
    return [f"Note: {clip(note, 500)}" for note in dict.fromkeys(notes)]


def indent(lines: Iterable[str], depth: int = 1) -> list[str]:
    return ["  " * depth + line if line else line for line in lines]


def usage_lines(usage: "Usage | None") -> list[str]:
    if usage is None:
        return []
    lines = []
    if usage.requests:
        extras = {"retried": usage.retries, "after an unreadable reply": usage.asked_again}
        said = count(usage.requests, "request")
        if extra := ", ".join(f"{n:,} {what}" for what, n in extras.items() if n):
            said += f" ({extra})"
        if usage.input_tokens or usage.output_tokens:
            said += f", {usage.input_tokens:,} tokens in and {usage.output_tokens:,} out"
        lines.append(f"{said}, {dollars(usage.cost_usd)}.{cache_saving(usage)}")
    if usage.oldest_stored is not None:
        lines.append(
            f"Reused {count(usage.from_store, 'stored reply', 'stored replies')}, the oldest from "
            f"{_age(usage.oldest_stored)} ago; --fresh measures again."
        )
    return lines


def cache_saving(usage: "Usage") -> str:
    """A sentence to follow the cost, if the provider's prompt cache took something off it."""
    if usage.cache_saved_usd > 0 and usage.cost_usd is not None:
        share = usage.cache_saved_usd / (usage.cache_saved_usd + usage.cost_usd)
        return f" Prompt caching saved {dollars(usage.cache_saved_usd)} ({share:.0%})."
    if usage.cached_tokens and usage.cost_usd is None:
        return f" {usage.cached_tokens:,} of the tokens came from the prompt cache."
    return ""


def _age(moment: float) -> str:
    seconds = max(0.0, time.time() - moment)
    units = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))
    name, length = next((unit for unit in units if seconds >= unit[1]), units[-1])
    return count(int(seconds // length), name)

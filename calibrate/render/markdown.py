"""Markdown in which users' text stays text."""

import re
from collections.abc import Iterable, Sequence

from calibrate.render.text import clip, printable

# Beyond Markdown's own marks: @ and # notify people on GitHub, and : and . make links.
_MARKS = re.compile(r"[\\`*_\[\]<>|~&$!#@]|:(?=\S)|(?<=www)\.|^[-+=]|(?<=^\d)[.)](?= )")


def cell(text: str, most: int = 400) -> str:
    """Text on one line, fit for a table or a sentence."""
    return _MARKS.sub(r"\\\g<0>", clip(text, most))


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    lines = [f"| {' | '.join(map(cell, row))} |" for row in (header, *rows)]
    return [lines[0], "|---" * len(header) + "|", *lines[1:]]


def code(lines: Sequence[str], language: str = "") -> list[str]:
    """A block whose fence is longer than any run of backticks inside it."""
    fence = "`" * max([2, *map(len, re.findall("`+", "\n".join(lines)))]) + "`"
    return [fence + language, *map(printable, lines), fence]

"""A view as Markdown, in which users' text stays text."""

import re
from collections.abc import Iterable, Iterator, Sequence

from calibrate.render.text import clip, note_lines, printable
from calibrate.render.view import Section, TextTable, View

# Beyond Markdown's own marks: @ and # notify people on GitHub, and : and . make links.
_MARKS = re.compile(r"[\\`*_\[\]<>|~&$!#@]|:(?=\S)|(?<=www)\.|^[-+=]|(?<=^\d)[.)](?= )")


def markdown(view: View, show: int | None = None) -> str:
    """The Markdown of a view, with `show` examples of each kind."""
    return "\n\n".join("\n".join(block) for block in _blocks(view, show, "##") if block) + "\n"


def escaped(text: str, most: int = 1000) -> str:
    """Text on one line, fit for a table or a sentence."""
    return _MARKS.sub(r"\\\g<0>", clip(text, most))


def _blocks(view: View, show: int | None, level: str) -> Iterator[list[str]]:
    gathered = f"{view.title}: {view.verdict}" if view.verdict else view.title
    yield [f"{level} {escaped(view.first_line or gathered)}"]
    yield list(map(escaped, view.preface))
    yield _bullets(view.lines)
    yield _fenced(view.diff, "diff")
    yield _bullets(line for figure in view.figures for line in figure.lines)
    for section in (*view.sections, *view.examples(view.show if show is None else show)):
        if section.has_text:
            yield from _section(section)
    yield _bullets([*view.remarks, *note_lines(view.closing_notes), *view.next_steps, *view.hints])
    for part in view.parts:
        yield from _blocks(part, show, f"{level}#")


def _section(section: Section) -> Iterator[list[str]]:
    yield [f"**{escaped(section.title)}**"]
    yield _bullets(section.lines)
    yield _table(section.table) if section.table else []
    yield [
        line
        for item in section.items
        for line in (*_bullets([item.title]), *_bullets(item.lines, "  "))
    ]


def _bullets(lines: Iterable[str], margin: str = "") -> list[str]:
    return [f"{margin}- {escaped(line)}" for line in lines if line]


def _table(table: TextTable) -> list[str]:
    lines = [f"| {' | '.join(map(escaped, row))} |" for row in (table.header, *table.rows)]
    return [lines[0], "|---" * len(table.header) + "|", *lines[1:]]


def _fenced(lines: Sequence[str], language: str) -> list[str]:
    """A block whose fence is longer than any run of backticks inside it."""
    fence = "`" * max([2, *map(len, re.findall("`+", "\n".join(lines)))]) + "`"
    return [fence + language, *map(printable, lines), fence] if lines else []

"""A view as terminal text."""

from collections.abc import Iterable

from calibrate.render.text import clip, indent, note_lines
from calibrate.render.view import Section, TextTable, View


def terminal(view: View, show: int | None = None) -> str:
    """The text of a view, with `show` examples of each kind."""
    opening = [*view.lines, *indent(view.diff)]
    opening += [line for figure in view.figures for line in figure.lines]
    sections = [_section(one) for one in view.sections if one.has_text]
    examples = [_section(one) for one in view.examples(view.show if show is None else show)]
    closing = [*view.remarks, *note_lines(view.closing_notes), *view.next_steps, *view.hints]
    parts = [terminal(part, show).split("\n") for part in view.parts]
    preface = [clip(note, 500) for note in view.preface]
    if not view.first_line:
        return "\n".join(_spaced([preface, opening, *sections, closing, *parts, *examples]))
    body = _spaced([opening, *sections, *examples, closing])
    if not (sections or examples):
        body = opening + closing
    return "\n".join(_spaced([preface, [view.first_line, *indent(body)], *parts]))


def _section(section: Section) -> list[str]:
    lines = _spaced([[*section.lines], _table(section.table) if section.table else []])
    lines += [line for item in section.items for line in (item.title, *indent(item.lines))]
    return [section.title, *indent(lines)] if section.headed else lines


def _table(table: TextTable) -> list[str]:
    from tabulate import tabulate

    figures = len(table.header) - table.text_columns
    align = ["left"] * table.text_columns + ["right"] * figures
    text = tabulate(table.rows, table.header, "plain", disable_numparse=True, colalign=align)
    return [line.rstrip() for line in text.splitlines()]


def _spaced(blocks: Iterable[list[str]]) -> list[str]:
    """The blocks that are not empty, with a blank line between every two."""
    return [line for block in blocks if block for line in ("", *block)][1:]

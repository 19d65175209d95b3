"""An edit to a text, word by word."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from typing import Literal, NamedTuple

from calibrate.render.text import clip

_WORD = re.compile(r"[^\W\u3000-\u9fff]+|\s+|.", re.DOTALL)  # Chinese and Japanese have no spaces
_MOST_PAIRS = 1_000_000
_SHORT_LINE = 100
_MARKS = {"del": "[-{}-]", "ins": "{{+{}+}}"}


class Piece(NamedTuple):
    kind: Literal["same", "del", "ins"]
    text: str


def marked(before: str, after: str, context: int = 400) -> list[Piece]:
    """Both texts in one. Of what is unchanged, `context` characters stay beside each change."""
    pieces = []
    for same, old, new in _blocks(before, after):
        pieces += [Piece("same", old)] if same else _by_word(old, new)
    return _elided(pieces, context)


def diff(before: str, after: str) -> Iterator[str]:
    """A `-` and a `+` line for each change. A long line is cut down to its changed words."""
    for same, old, new in _blocks(before, after):
        if same:
            continue
        lines = old.splitlines(), new.splitlines()
        if old and new and max(map(len, lines[0] + lines[1])) > _SHORT_LINE:
            pieces = _elided(_by_word(old, new), 40)
            lines = [_side(pieces, "del")], [_side(pieces, "ins")]
        for sign, side in zip("-+", lines, strict=True):
            yield from (f"{sign} {clip(line, 800)}" for line in side)


def _side(pieces: Sequence[Piece], own: str) -> str:
    kept = (piece for piece in pieces if piece.kind in ("same", own))
    return "".join(_MARKS.get(kind, "{}").format(text) for kind, text in kept)


def _blocks(before: str, after: str) -> Iterator[tuple[bool, str, str]]:
    """Whole lines first, which keeps a long prompt quick."""
    old, new = (f"{text}\n".splitlines(keepends=True) for text in (before, after))
    for tag, a, b, c, d in SequenceMatcher(None, old, new).get_opcodes():
        yield tag == "equal", "".join(old[a:b]), "".join(new[c:d])


def _by_word(before: str, after: str) -> list[Piece]:
    old, new = _WORD.findall(before), _WORD.findall(after)
    matcher = SequenceMatcher(None, old, new, autojunk=len(old) * len(new) > _MOST_PAIRS)
    steps = [
        (tag == "equal", "".join(old[a:b]), "".join(new[c:d]))
        for tag, a, b, c, d in matcher.get_opcodes()
    ]
    pieces = []
    # A lone space between two changes is part of one change.
    for same, run in groupby(steps, lambda step: step[0] and step[1] != " "):
        _, olds, news = zip(*run, strict=True)
        was, now = "".join(olds), "".join(news)
        pieces += [Piece("same", was)] if same else [Piece("del", was), Piece("ins", now)]
    return [piece for piece in pieces if piece.text]


def _elided(pieces: Sequence[Piece], context: int) -> list[Piece]:
    runs = groupby(pieces, lambda piece: piece.kind)
    joined = [Piece(kind, "".join(piece.text for piece in run)) for kind, run in runs]
    for at, (kind, text) in enumerate(joined):
        if kind == "same" and len(text) > 2 * context + 5:
            head, tail = text[:context] if at else "", text[-context:]
            joined[at] = Piece(kind, f"{head} ... {tail if at < len(joined) - 1 else ''}")
    return joined

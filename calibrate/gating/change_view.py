"""In words, what was edited in a judge and which cases that moved."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence

from calibrate.core.scale import Scale
from calibrate.gating.change import Change, Edit
from calibrate.render.edits import diff, marked
from calibrate.render.text import capped, clip, count, first_few
from calibrate.render.view import Figure

_MOST_IDS = 5
_MOST_DIFF_LINES = 24
_SHORT = 60


def changed_lines(edits: Sequence[Edit]) -> list[str]:
    """A line for each setting that changed. Longer texts are left to `diff_lines`."""
    return [
        f"Changed: {clip(edit.setting, 80)}"
        + ("" if _is_long(edit) else f" {_shown(edit.before)} -> {_shown(edit.after)}")
        for edit in edits
    ]


def diff_lines(edits: Sequence[Edit]) -> list[str]:
    texts = (map(_shown, edit[1:]) for edit in edits if _is_long(edit))
    return capped([line for pair in texts for line in diff(*pair)], _MOST_DIFF_LINES, "... ")


def marked_edits(edits: Sequence[Edit]) -> dict[str, Sequence[tuple[str, str]]]:
    return {name: marked(_shown(old), _shown(new)) for name, old, new in edits}


def change_figures(change: Change) -> Iterator[Figure]:
    worse, better = len(change.worse), len(change.better)
    seen, gained = f"of {count(len(change.shared), 'case')}", f"{count(better, 'case')} got better."
    if not worse:
        gained = f"No case got worse, and {better:,} got better."
    yield Figure("Got worse", f"{worse:,}", seen, [_worse(change)] if worse else [])
    yield Figure("Got better", f"{better:,}", seen, [gained] if better else [])


def _worse(change: Change) -> str:
    worse, ways = change.worse, Counter[str]()
    for (label, verdict), cases in change.directions.items():
        ways[_way(change.after.scale, label, verdict)] += cases
    way = max(sorted(ways), key=ways.__getitem__)
    share = "" if len(worse) == 1 else " all" if len(ways) == 1 else f" {ways[way]:,} of them"
    shown = [case for case in worse if case not in change.after.reference.split.hidden]
    ids = first_few(shown, _MOST_IDS, 40) or "all are held out"
    return f"{count(len(worse), 'case')} got worse,{share} by {way}: {ids}"


def _way(scale: Scale, label: str, verdict: str) -> str:
    higher = scale.levels.index(verdict) > scale.levels.index(label)
    if scale.kind == "binary":
        judge, people = ("passing", "failed") if higher else ("failing", "passed")
        return f"{judge} an answer that people {people}"
    if scale.kind == "ordinal":
        return f"rating {'higher' if higher else 'lower'} than people"
    return f"saying {clip(verdict, 30)} where people said {clip(label, 30)}"


def _is_long(edit: Edit) -> bool:
    texts = [_shown(side) for side in edit[1:]]
    return any(len(text) > _SHORT or "\n" in text for text in texts)


def _shown(value: object) -> str:
    if isinstance(value, list) and value and all(isinstance(item, str) for item in value):
        value = "\n".join(value)
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return "(not set)" if value is None else text

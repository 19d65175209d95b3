"""The views of the `dataset` commands' results."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict

from calibrate.data.cases import layer_of
from calibrate.data.dataset import version_of
from calibrate.data.writing import as_record
from calibrate.datasets.add import Added
from calibrate.datasets.checks import REMEDIES, Problem
from calibrate.datasets.diff import DatasetDiff
from calibrate.datasets.lint import Lint
from calibrate.datasets.personal import UNDETECTED
from calibrate.render.text import capped, clip, count
from calibrate.render.view import TONES, Section, View, view_of

_MOST_SHOWN = 10


@view_of.register
def added_view(added: Added) -> View:
    replaced = ", ".join(f"{n:,} {kind.replace('_', ' ')}" for kind, n in added.replaced.items())
    cases = [f"{clip(case.id, 40)}  {clip(case.input or '', 70)}" for case in added.cases]
    return View(
        summary=f"Added {count(len(added.cases), 'unreviewed case')} to {added.file}",
        lines=[
            *capped(cases, _MOST_SHOWN),
            *capped([f"Refused: {reason}" for reason in added.refused], _MOST_SHOWN),
            *capped(added.notes, _MOST_SHOWN),
            f"Replaced: {replaced or 'nothing'}. Not detected: {UNDETECTED}.",
        ],
        next_steps=["Read each case before you commit it, and name yourself in metadata.reviewer."],
        data=lambda: {
            "file": str(added.file),
            "cases": list(map(as_record, added.cases)),
            "refused": added.refused,
            "replaced": added.replaced,
            "notes": added.notes,
        },
    )


@view_of.register
def dataset_diff_view(diff: DatasetDiff) -> View:
    before, after = (
        {"ref": ref, "version": version_of(cases.values()), "cases": len(cases)}
        for ref, cases in zip(diff.refs, (diff.before, diff.after), strict=True)
    )
    sides = (
        f"{side['ref']} (version {side['version']}, {count(len(cases), 'case')})"
        for side, cases in ((before, diff.before), (after, diff.after))
    )

    def cases(most: int) -> Iterator[Section]:
        lines = []
        for mark, ids in (("+", diff.added), ("-", diff.removed), ("~", list(diff.changed))):
            lines += capped([f"{mark} {_line(diff, case)}" for case in ids], most, f"{mark} ")
        yield Section("Cases", lines)

    return View(
        summary=f"{len(diff.added):,} added, {len(diff.removed):,} removed, "
        f"{len(diff.changed):,} changed",
        lines=[f"From {' to '.join(sides)}"],
        examples=cases,
        show=20,
        data=lambda: {
            "before": before,
            "after": after,
            "added": diff.added,
            "removed": diff.removed,
            "changed": [{"id": case_id, "fields": what} for case_id, what in diff.changed.items()],
        },
    )


@view_of.register
def lint_view(lint: Lint) -> View:
    tally = Counter(found.blocking for found in lint.findings)
    groups: dict[tuple[bool, str], list[Problem]] = {}
    for found in lint.findings:
        groups.setdefault((found.blocking, found.rule), []).append(found)

    def findings(most: int) -> Iterator[Section]:
        for (blocking, rule), some in groups.items():
            title = f"{'Blocking' if blocking else 'Warning'}: {rule} ({len(some):,})"
            lines = capped(list(map(_finding, some)), most)
            yield Section(title, [*lines, REMEDIES[rule]], headed=True)

    return View(
        summary=f"{count(lint.cases, 'case')}: {count(tally[True], 'blocking finding')}, "
        f"{count(tally[False], 'warning')}",
        verdict=lint.verdict,
        tone=TONES[lint.verdict],
        examples=findings,
        notes=lint.notes,
        data=lambda: {
            "passed": lint.passed,
            "cases": lint.cases,
            "findings": list(map(asdict, lint.findings)),
            "notes": lint.notes,
        },
    )


def _line(diff: DatasetDiff, case_id: str) -> str:
    sides = [side[case_id] for side in (diff.before, diff.after) if case_id in side]
    layers = " -> ".join(dict.fromkeys(layer_of(case) or "no layer" for case in sides))
    what = ", ".join(diff.changed.get(case_id, ())) or clip(sides[0].input or "", 60)
    return f"{clip(case_id, 60)}  {clip(layers)}  {clip(what)}"


def _finding(found: Problem) -> str:
    place = found.file if found.row is None else f"{found.file}:{found.row}"
    said = f"{clip(found.id or '', 60)} {found.message}"
    return f"{place}  {clip(said, 300)}"

"""What the analyses of a calibration share: their base class, and their input."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from calibrate.calibration.result import Calibration
from calibrate.core.errors import InputError
from calibrate.core.verdict import Note
from calibrate.render import charts
from calibrate.render.charts import Bar
from calibrate.render.display import Displayable, ResultSet, judge_rows
from calibrate.render.text import clip, count, named
from calibrate.render.view import Section, TextTable, View, view_of

MOST_IN_TEXT = 3
MOST_ON_A_PAGE = 16
"""How many judges are shown in full."""


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Analysis(Displayable, ABC):
    """Plain figures about one judge, and a recommendation drawn from them."""

    name: str
    criterion: str | None
    notes: Sequence[Note] = ()

    @property
    @abstractmethod
    def recommendation(self) -> str:
        """What to do, in plain words."""


def analysis_view(found: Analysis, summary: str, doubts: Sequence[str] = (), **parts: Any) -> View:
    """The answer, then any reason to doubt it, then the rest, and last what to do."""
    lines = [*(f"Inconclusive. {clip(doubt, 400)}" for doubt in doubts), *parts.pop("lines", ())]
    return View(
        name=named(found.name, found.criterion),
        summary=summary,
        lines=lines,
        notes=found.notes,
        next_steps=[found.recommendation],
        **{"data": lambda: analysis_data(found), **parts},
    )


def analysis_data(found: Analysis) -> dict[str, Any]:
    return {**asdict(found), "recommendation": found.recommendation}


def overview(found: ResultSet[Any], table: TextTable, notes: Sequence[Note]) -> View:
    """A few judges' analyses in full. Of many, text shows only this table and these notes."""
    rows = partial(judge_rows, found)
    if len(found) == 1:
        return replace(view_of(found[0]), rows=rows)
    bars = [Bar(named(one.name, one.criterion), one.kappa) for one in found.judges[:24]]
    chart = charts.intervals("kappa", bars, None)
    sections = [Section("Kappa", caption="Of each judge as it is.", chart=chart)]
    title = count(len(found), "judge")
    view = View(title=title, headline=title, sections=sections, rows=rows)
    if len(found) <= MOST_IN_TEXT:
        return replace(view, parts=list(map(view_of, found)))
    return replace(
        view,
        sections=[*sections, Section("Each judge", table=table)],
        notes=notes,
        hints=["For one judge's figures, add --judge NAME."],
        more_parts=lambda: map(view_of, found.judges[:MOST_ON_A_PAGE]),
    )


def doubt_notes(result: Calibration, prefix: str = "") -> list[Note]:
    return [Note("inconclusive", prefix + doubt) for doubt in result.doubts]


Results = Calibration | ResultSet[Calibration] | Sequence[Calibration | ResultSet[Calibration]]
"""What `agree` or `calibrate_judge` returns, or a list of such."""


def listed(results: Results) -> list[Calibration]:
    """What `calibrate_judge` or `agree` returned, or a list of such, as one list."""
    if isinstance(results, Calibration):
        return [results]
    if isinstance(results, ResultSet | list | tuple) and len(results):
        return [one for some in results for one in listed(some)]
    raise InputError(f"expected what `agree` or `calibrate_judge` returns; got {results!r:.60}.")


def single(results: Results) -> Calibration:
    return ResultSet(listed(results)).only()


def sharing_labels(results: Sequence[Calibration]) -> list[list[Calibration]]:
    """The results, gathered by the labels that they were compared with."""
    if all(result.reference is results[0].reference for result in results):
        return [list(results)] if results else []
    gathered: dict[object, list[Calibration]] = {}
    for result in results:
        key = result.criterion, result.reference.identity
        gathered.setdefault(key, []).append(result)
    return list(gathered.values())


def on_same_labels(before: Calibration, after: Calibration) -> tuple[Calibration, Calibration]:
    """Both on `after`'s labels and one scale, leaving out `before`'s verdicts on edited cases."""
    verdicts = before.verdicts
    edited = before.texts is not after.texts and {
        case.id
        for case in before.texts.values()
        if case.id in after.texts and case.content() != after.texts[case.id].content()
    }
    if edited:
        verdicts = verdicts.take(~verdicts.case.where(edited.__contains__))
    scale = after.scale.widened(before.scale)
    if scale != after.scale:
        after = replace(after, verdicts=after.verdicts.on(scale))
    before = replace(before, reference=after.reference, verdicts=verdicts.on(scale))
    return before, after


def aligned(results: Sequence[Calibration]) -> list[Calibration]:
    """Results that share their labels, with their cases numbered alike."""
    first = results[0]
    return [
        one if one.reference is first.reference else on_same_labels(one, first)[0]
        for one in results
    ]


def input_notes(result: Calibration) -> list[Note]:
    """What was inferred or left out, less the hint at an option that only `run` has."""
    notes = [note for note in result.notes if note.code != "not_judged"]
    if lost := result.unanswered:
        text = f"{result.name} has no verdict on {lost:,} of {result.cases:,} labelled cases."
        notes.append(Note("unanswered", text))
    return notes


def group_names(result: Calibration) -> list[str]:
    """For each labelled case, the name of what it must not be split from."""
    groups = result.reference.groups
    return [f"group {g}" if (g := groups.get(case)) else case for case in result.reference.ids]

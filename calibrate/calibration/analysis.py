"""What the analyses of a calibration share: their base class, and their input."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from calibrate.calibration.result import Calibration, Reliability
from calibrate.core.errors import InputError, unknown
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
    next_step: str = ""
    """What else might help this judge, for when the analysis finds nothing."""

    @property
    @abstractmethod
    def recommendation(self) -> str:
        """What to do, in plain words."""


def next_step(result: Calibration, *, tuned: bool = False) -> str:
    """The first remedy that applies to this judge. Once it is `tuned`, that one is spent."""
    best, jitter, live = result.reference.best_possible, result.jitter, result.usage is not None
    if result.reliability is Reliability.RELIABLE:
        return "It agrees well already." + (" Next: calibrate accept" if live else "")
    if best and (best.value or 0) < result.min_kappa:
        return "The annotators disagree too much for any judge to do well: sharpen their guide."
    if not tuned and (result.verdicts.score is not None or result.scale.kind == "ordinal"):
        return "Another cut of its scores may do better: calibrate tune"
    votes = jitter.vote_kappa if jitter else {}
    for voters, kappa in votes.items():
        if (result.kappa.value or 0) < result.min_kappa <= (kappa or 0):
            return f"Jitter holds it back: a vote of {voters} calls would reach {kappa:.2f}."
    if not (wrong := result.disagreement_count):
        return "It disagrees on no case. More labels would narrow its interval."
    command = "run" if live else "agree LABELS VERDICTS"
    read = f"Read its {count(wrong, 'disagreement')}: calibrate {command} --show {min(wrong, 20)}"
    settings = result.definition or {}
    if settings.get("model") and (settings.get("criteria") or settings.get("messages")):
        return f"{read}. Then edit its prompt, or have a model do it: calibrate align"
    return read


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


def check_costs(costs: Mapping[str, float], judges: Collection[str]) -> None:
    for name, usd in costs.items():
        if name not in judges:
            raise unknown("judge", name, judges, "costs")
        if not 0 <= usd < math.inf:
            raise InputError(f"the cost of {name} is in dollars, 0 or more; got {usd!r}.")


def input_notes(result: Calibration) -> list[Note]:
    """What was inferred or left out, less the hint at an option that only `run` has."""
    notes = [note for note in result.notes if note.code != "not_judged"]
    if (split := result.reference.split).size and result.heldout is None:
        text = f"On the {result.cases:,} dev cases. Another {split.size:,} are held out."
        notes.append(Note("dev", text))
    if lost := result.unanswered:
        text = f"{result.name} has no verdict on {lost:,} of {result.cases:,} labelled cases."
        notes.append(Note("unanswered", text))
    return notes


def group_names(result: Calibration) -> list[str]:
    """For each labelled case, the name of what it must not be split from."""
    groups = result.reference.groups
    return [f"group {g}" if (g := groups.get(case)) else case for case in result.reference.ids]

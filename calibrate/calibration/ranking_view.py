"""The view of several judges against the same labels: a ranking."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, zip_longest

from calibrate.calibration.analysis import MOST_IN_TEXT, MOST_ON_A_PAGE, sharing_labels
from calibrate.calibration.evidence import floor_mark, label_notes, scale_notes
from calibrate.calibration.result import Calibration, Calibrations, Reliability
from calibrate.calibration.view import (
    NO_CONTEXT,
    ReportContext,
    annotator_figures,
    answer,
    calibration_data,
    calibration_view,
    kappa_digits,
    key_figures,
    page_title,
    tone,
)
from calibrate.core.verdict import Note
from calibrate.render import charts
from calibrate.render.charts import Bar
from calibrate.render.display import judge_rows
from calibrate.render.labels import distinct
from calibrate.render.text import clip, count, figure, named
from calibrate.render.view import Json, Section, TextTable, View, view_of

_MOST_CHARTED = 12

Contexts = Callable[[Calibration], ReportContext]


@view_of.register(Calibrations)
def calibrations_view(
    results: Calibrations, context_of: Contexts = lambda _: NO_CONTEXT, *, ranked: bool = True
) -> View:
    """One judge in full. Of several, a ranking, and the first few in full.

    Unless they are to be `ranked`, every one is shown in full instead.
    """
    contexts = {result: context_of(result) for result in results}
    whole: Json = {
        "data": lambda: {"judges": list(map(calibration_data, results))},
        "rows": lambda: judge_rows(results),
    }
    if len(results) == 1:
        return replace(calibration_view(results[0], contexts[results[0]]), **whole)
    groups = [_by_kappa(some) for some in sharing_labels(results.judges)]
    overview = replace(judges_overview(groups, contexts), **whole)
    if not ranked:
        parts = [calibration_view(*one) for one in contexts.items()]
        return replace(overview, parts=parts, more_parts=tuple)
    notes = [note for group in groups for note in label_notes(group[0])]
    notes += [Note(n.code, f"{clip(r.name, 40)}: {n}") for r in results for n in scale_notes(r)]
    tables = [_ranking(group, contexts) for group in groups]
    overview = replace(overview, sections=tables, notes=notes)
    if len(results) > MOST_IN_TEXT:
        return replace(overview, hints=["For one judge's errors and cases, add --judge NAME."])
    parts = [calibration_view(one, contexts[one], ranked=True) for one in chain(*groups)]
    return replace(overview, parts=parts, more_parts=tuple)


def judges_overview(
    groups: Sequence[Sequence[Calibration]],
    contexts: Mapping[Calibration, ReportContext],
    costs: Mapping[Calibration, float | None] | None = None,
) -> View:
    """For a page: how many judges can be trusted, a chart for each criterion, and the best."""
    results = _interleaved(groups)
    verdicts = Counter(contexts[result].verdict(result) for result in results)
    tones = set(map(tone, verdicts))
    good, judges = verdicts.pop(Reliability.RELIABLE, 0), len({one.name for one in results})
    rest = ", ".join(f"{n} {verdict}" for verdict, n in verdicts.most_common())
    headline = "No judge is clearly reliable."
    if good:
        noun = "judges" if judges == len(results) else "results"
        verb = "is" if good == 1 else "are"
        headline = f"{good} of {len(results)} {noun} {verb} clearly reliable."
    lines = [f"{'The rest' if good else 'Verdicts'}: {rest}."] if rest else []
    if len(results) > MOST_ON_A_PAGE:
        lines.append(f"The best {MOST_ON_A_PAGE} are shown in full. Name another with --judge.")
    prices = {one: one.unit_cost.usd_per_1000 for one in results} if costs is None else costs
    best = set(results[:MOST_ON_A_PAGE])
    return View(
        title=f"{count(judges, 'judge')} against the labels",
        tone=tones.pop() if len(tones) == 1 else "plain",
        headline=headline,
        plain_lines=lines,
        charts=lambda: [
            *_by_criterion(groups),
            *(
                one
                for group in groups
                if len(group) > 1 or len(groups) == 1
                for one in _charts(group, prices)
            ),
        ],
        more_parts=lambda: [calibration_view(r, contexts[r]) for r in chain(*groups) if r in best],
    )


def _ranking(
    ranked: Sequence[Calibration], contexts: Mapping[Calibration, ReportContext]
) -> Section:
    names = distinct([result.name for result in ranked], 40)
    rows = [
        {
            "judge": name,
            "kappa": format(result.kappa, f"z{kappa_digits(result)}"),
            "agreement": figure(result.agreement.value, ".0%"),
            **key_cells(result),
            "errors": f"{result.errors:,}",
            "unanswered": f"{result.unanswered:,}",
            "kappa with them": " to ".join(map(figure, result.kappa_range or ())),
            "verdict": contexts[result].verdict(result),
        }
        for result, name in zip(ranked, names, strict=True)
    ]
    best = ranked[0]
    lines = [f"{names[0]} ranks first. {answer(best)}"]
    lines += [line for one in annotator_figures(best) for line in one.lines]
    return Section(title_of(best, "All judges"), lines, table_of(rows, ranked), headed=True)


def key_cells(result: Calibration) -> dict[str, str]:
    unstable = result.jitter.unstable_share if result.jitter else None
    cells = {one.title: one.value for one in key_figures(result)}
    return cells | {"unstable": figure(unstable, ".0%")}


def table_of(rows: Sequence[Mapping[str, str]], results: Sequence[Calibration]) -> TextTable:
    """A row for each result, without the columns that say nothing."""
    names = dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row)
    header = [name for name in names if any(row.get(name, "") not in ("", "-") for row in rows)]
    cells = [[row.get(name, "-") for name in header] for row in rows]
    return TextTable(header, cells, parts=list(map(page_title, results)))


def title_of(first: Calibration, otherwise: str) -> str:
    return f"{clip(first.criterion or otherwise, 40)}: {count(first.cases, 'labelled case')}"


def _by_criterion(groups: Sequence[Sequence[Calibration]]) -> Iterator[Section]:
    """Each criterion's best judge, all in one chart."""
    if len(groups) < 2:
        return
    best, floors = [group[0] for group in groups], {group[0].min_kappa for group in groups}
    alone = len({one.name for group in groups for one in group}) == 1
    bars = [
        Bar((one.criterion or one.name) + ("" if alone else f": {one.name}"), one.kappa)
        for one in best
    ]
    mark = floor_mark(*floors) if len(floors) == 1 else None
    whose = "Its kappa" if alone else "The best judge's kappa"
    yield Section(
        "Kappa by criterion",
        caption=f"{whose} on each. Guessing scores 0, and perfect agreement 1.",
        chart=charts.intervals("kappa" if alone else "criteria", bars, mark),
    )


def _charts(
    ranked: Sequence[Calibration], costs: Mapping[Calibration, float | None]
) -> Iterator[Section]:
    first, floors = ranked[0], {result.min_kappa for result in ranked}
    floor = floors.pop() if len(floors) == 1 else None
    bars = [Bar(one.name, one.kappa) for one in ranked[:_MOST_CHARTED]]
    if first.human_kappa is not None:
        bars.append(Bar("Annotators", first.human_kappa, muted=True))
    cut = f" The best {_MOST_CHARTED} of {len(ranked)}." if len(ranked) > _MOST_CHARTED else ""
    yield Section(
        named("Kappa", first.criterion),
        caption=f"Guessing scores 0, and perfect agreement 1.{cut}",
        chart=charts.intervals("kappa", bars, None if floor is None else floor_mark(floor)),
    )
    priced = [(one.name, usd, one.kappa) for one in ranked if (usd := costs.get(one)) is not None]
    if len(priced) > 1 and any(cost for _, cost, _ in priced):
        yield Section(
            named("Kappa and cost", first.criterion),
            caption="Up and to the left is better." + (" The best 8." if len(priced) > 8 else ""),
            chart=charts.by_cost(priced, floor),
        )


def _by_kappa(results: Sequence[Calibration]) -> list[Calibration]:
    return sorted(results, key=lambda result: result.rank)


def _interleaved(groups: Sequence[Sequence[Calibration]]) -> list[Calibration]:
    """Each criterion's best, then each one's second, and so on."""
    return [one for rank in zip_longest(*groups) for one in rank if one is not None]

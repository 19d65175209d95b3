"""Several judges against the same labels."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

from calibrate.calibration.compare import Comparison
from calibrate.calibration.evidence import floor_mark
from calibrate.calibration.result import Calibration
from calibrate.render import charts
from calibrate.render.charts import Bar
from calibrate.render.text import count
from calibrate.render.view import Panel, Table, View, title
from calibrate.report.comparison import HEADER, recommendation, row
from calibrate.report.views.calibration import Setting, calibration_view, verdict

MOST_IN_FULL = 16
_MOST_CHARTED = 12

Settings = Callable[[Calibration], Setting]


def ranking_view(groups: Sequence[Comparison], setting: Settings) -> View:
    """How many judges can be trusted, a ranking for each criterion, and the best in full."""
    ranks = zip_longest(*(group.ranking for group in groups))
    settings = {one.result: setting(one.result) for rank in ranks for one in rank if one}
    verdicts = {result: verdict(result, known) for result, known in settings.items()}
    badges = {result: badge for result, (_, badge, _) in verdicts.items()}
    tones = {tone for tone, _, _ in verdicts.values()}
    others = Counter(map(str.lower, badges.values()))
    good, judges = others.pop("reliable", 0), len({result.name for result in settings})
    rest = ", ".join(f"{n} {word}" for word, n in others.most_common())
    return View(
        name=f"{count(judges, 'judge')} against the labels",
        tone=tones.pop() if len(tones) == 1 else "plain",
        headline=f"{good} of {len(settings)} {'judges' if judges == len(settings) else 'results'} "
        f"{'is' if good == 1 else 'are'} clearly reliable."
        if good
        else "No judge is clearly reliable.",
        lines=[*[f"{'The rest' if good else 'Verdicts'}: {rest}."] * bool(rest), *_best(groups)],
        panels=[
            *(panel for group in groups for panel in _charts(group, settings)),
            *(_table(group, badges) for group in groups),
        ],
        notes=[f"The best {MOST_IN_FULL} are shown in full. Name another with --judge."]
        * (len(settings) > MOST_IN_FULL),
        parts=lambda: [calibration_view(*one) for one in list(settings.items())[:MOST_IN_FULL]],
    )


def comparison_view(groups: Sequence[Comparison], setting: Settings) -> View:
    """The same ranking, led by which judge to use."""
    view = ranking_view(groups, setting)
    if len(groups) > 1:
        advice = [f"{group.name}: {' '.join(recommendation(group))}" for group in groups]
        return replace(view, lines=advice)
    headline, *lines = recommendation(groups[0])
    return replace(view, headline=headline, lines=lines)


def _best(groups: Sequence[Comparison]) -> Iterator[str]:
    for group in groups:
        if group.best is not None and len(group.results) > 1:
            where = f" for “{group.criterion}”" if group.criterion else ""
            kappa = group.best.result.kappa.value
            yield f"{group.best.name} ranks first{where}, with kappa {kappa:.2f}."


def _charts(group: Comparison, settings: dict[Calibration, Setting]) -> Iterator[Panel]:
    ranked, first = group.ranking, group.results[0]
    floors = {settings[result].floor for result in group.results}
    floor = floors.pop() if len(floors) == 1 else None
    bars = [Bar(one.name, one.result.kappa) for one in ranked[:_MOST_CHARTED]]
    if first.human_kappa is not None:
        bars.append(Bar("Annotators", first.human_kappa, muted=True))
    cut = f" The best {_MOST_CHARTED} of {len(ranked)}." * (len(ranked) > _MOST_CHARTED)
    yield Panel(
        title("Kappa", group.criterion),
        f"{count(first.cases, 'labelled case')}. Guessing scores 0, and perfect agreement 1.{cut}",
        charts.intervals("kappa", bars, None if floor is None else floor_mark(floor)),
    )
    priced = [
        (one.name, one.usd_per_1000, one.result.kappa)
        for one in ranked
        if one.usd_per_1000 is not None and one.measured
    ]
    if len(priced) > 1 and any(cost for _, cost, _ in priced):
        text = "Up and to the left is better." + " The best 8." * (len(priced) > 8)
        yield Panel(title("Kappa and cost", group.criterion), text, charts.by_cost(priced, floor))


def _table(group: Comparison, badges: dict[Calibration, str]) -> Panel:
    rows = [[*row(one)[:-1], badges[one.result]] for one in group.ranking]
    header = [*map(str.capitalize, HEADER[:-1]), "Verdict"]
    known = [at for at in range(len(header)) if any(cells[at] != "-" for cells in rows)]
    header, *rows = ([cells[at] for at in known] for cells in (header, *rows))
    return Panel(title("Every judge", group.criterion), table=Table(header, rows), wide=True)

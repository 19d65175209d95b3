"""Several judges against the same labels."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, zip_longest

from calibrate.calibration.result import Calibration
from calibrate.report import charts
from calibrate.report.charts import Bar
from calibrate.report.text import count, dollars, figure
from calibrate.report.view import Panel, Table, View
from calibrate.report.views.calibration import Setting, calibration_view, title, verdict

MOST_IN_FULL = 16
MOST_CHARTED = 12


def ranking_view(results: Sequence[Calibration], setting: Callable[[Calibration], Setting]) -> View:
    """A ranking for each criterion, and the best few judges in full."""
    settings = {result: setting(result) for result in results}
    verdicts = {result: verdict(result, settings[result].floor) for result in results}
    groups: dict[object, list[Calibration]] = {}
    for labels, alike in enumerate(
        [list(g) for _, g in groupby(results, lambda r: (r.criterion, r.cases))]
    ):
        for result in sorted(alike, key=lambda r: (r.kappa.value is None, -(r.kappa.value or 0))):
            groups.setdefault((labels, settings[result].floor), []).append(result)
    words = Counter(word.lower() for _, word, _ in verdicts.values())
    tones = {tone for tone, _, _ in verdicts.values()}
    good = words.pop("reliable", 0)
    several = len({result.name for result in results}) < len(results)
    rest = ", ".join(f"{n} {word}" for word, n in words.most_common())
    turns = [result for rank in zip_longest(*groups.values()) for result in rank if result]
    return View(
        name=f"{count(len({r.name for r in results}), 'judge')} against the labels",
        tone=tones.pop() if len(tones) == 1 else "plain",
        headline=f"{good or 'None'} of {len(results)} {'results' if several else 'judges'} "
        f"{'is' if good < 2 else 'are'} clearly reliable.",
        lines=[
            *[f"{'The others' if good else 'They are'}: {rest}."] * bool(rest),
            " ".join(_best(group) for group in groups.values()),
        ],
        panels=[
            *(
                panel
                for group in groups.values()
                for panel in _charts(group, settings[group[0]].floor)
            ),
            _table([(r, verdicts[r][1]) for group in groups.values() for r in group]),
        ],
        notes=[f"The best {MOST_IN_FULL} are shown in full. Name another with --judge."]
        * (len(results) > MOST_IN_FULL),
        parts=[calibration_view(result, settings[result]) for result in turns[:MOST_IN_FULL]],
    )


def price(result: Calibration) -> float | None:
    """Dollars for 1,000 verdicts, where that is known."""
    usage = result.usage
    if usage is None or not usage.replies or usage.reply_usd is None:
        return None
    return 1000 * usage.reply_usd / len(result.verdicts)


def _best(ranked: list[Calibration]) -> str:
    best = ranked[0]
    where = f" for “{best.criterion}”" if best.criterion else ""
    if len(ranked) == 1 or best.kappa.value is None:
        return f"{title(best.name, best.criterion)}: kappa {figure(best.kappa.value)}."
    return f"{best.name} ranks first{where}, with kappa {best.kappa.value:.2f}."


def _charts(ranked: list[Calibration], floor: float) -> Iterator[Panel]:
    best = ranked[0]
    bars = [Bar(result.name, result.kappa) for result in ranked[:MOST_CHARTED]]
    if best.human_kappa is not None:
        bars.append(Bar("Annotators", best.human_kappa, reference=True))
    cut = f" The best {MOST_CHARTED} of {len(ranked)}." * (len(ranked) > MOST_CHARTED)
    yield Panel(
        title("Kappa", best.criterion),
        f"{count(best.cases, 'labelled case')}. Guessing scores 0, and perfect agreement 1.{cut}",
        charts.intervals(best.criterion or "kappa", bars, (f"floor {floor:.2f}", floor)),
    )
    priced = [(r.name, cost, r.kappa) for r in ranked if (cost := price(r)) is not None]
    if len(priced) > 1 and any(cost for _, cost, _ in priced):
        text = "Up and to the left is better."
        yield Panel(title("Kappa and cost", best.criterion), text, charts.by_cost(priced, floor))


def _table(judged: list[tuple[Calibration, str]]) -> Panel:
    results = [result for result, _ in judged]
    several = len({result.criterion for result in results}) > 1
    columns = {
        "Judge": [title(r.name, r.criterion if several else None) for r in results],
        "Kappa": [str(r.kappa) for r in results],
        "Verdict": [word for _, word in judged],
        "Agreement": [figure(r.agreement.value, ".0%") for r in results],
        "Unstable": [figure(r.jitter.unstable_share if r.jitter else None, ".0%") for r in results],
        "Unanswered": [f"{r.unanswered:,}" for r in results],
        "Per 1,000": ["-" if (cost := price(r)) is None else dollars(cost) for r in results],
    }
    kept = {name: cells for name, cells in columns.items() if set(cells) != {"-"}}
    table = Table(list(kept), list(zip(*kept.values(), strict=True)))
    return Panel("Every judge", table=table, wide=True)

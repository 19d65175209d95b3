"""The views of what `tune` and `align` found."""

from collections.abc import Iterator
from dataclasses import asdict, replace

from calibrate.calibration.analysis import analysis_data, analysis_view, overview
from calibrate.render import charts
from calibrate.render.charts import Bar
from calibrate.render.display import judges_data
from calibrate.render.text import clip, count, dollars, figure, indent, named
from calibrate.render.view import Json, Section, TextTable, View, view_of
from calibrate.tuning.panels import PanelChoice, Panels
from calibrate.tuning.result import Alignment, Tuning, Tunings

_MOST_NOTES = 12


@view_of.register
def tuning_view(found: Tuning) -> View:
    summary, why, gain = f"kappa {found.kappa}, no cut to move", [], found.gain
    bars = [Bar("As it is", gain.before if gain else found.kappa, muted=True)]
    if gain:
        summary = f"kappa {gain.before}, no clear gain from another cut"
        if gain.clear:
            summary = f"kappa {figure(gain.before.value)} -> {gain.after} with {found.as_toml}"
        why = [
            f"A cut fitted on other cases changes kappa by {gain.difference:+.2f}, "
            f"over {count(found.cases, 'held-out case')}."
        ]
        bars.append(Bar("Best cut", gain.after))
    if found.by_votes and found.band:
        why = ["The judge gives no score, so the share of a case's calls that pass stands in."]
    caption = "The best cut is scored on cases that it was not chosen on." if gain else ""
    kappa = Section("Kappa", caption=caption, chart=charts.intervals("kappa", bars, None))
    band, scored = found.band and asdict(found.band), found.band or not found.by_votes
    return analysis_view(
        found,
        summary,
        lines=why,
        sections=[kappa, *([*_chances(found), *_bands(found)] if scored else [])],
        data=lambda: analysis_data(found) | {"improved": found.improved, "band": band},
    )


@view_of.register
def tunings_view(found: Tunings) -> View:
    rows = [
        [
            clip(one.name, 40),
            clip(one.criterion or "", 24),
            one.as_toml or "keep",
            figure(one.kappa.value),
            figure(one.gain.after.value if one.gain else None),
            f"{one.gain.difference:+z.2f}" if one.gain else "-",
        ]
        for one in found
    ]
    table = TextTable(["judge", "criterion", "cut", "kappa", "held out", "gain"], rows, 3)
    notes = list(dict.fromkeys(note for one in found for note in one.notes))
    view = overview(found, table, notes[:_MOST_NOTES])
    return replace(
        view,
        parts=[*view.parts, *map(_panels_view, found.panels)],
        data=lambda: judges_data(found) | {"panels": list(map(asdict, found.panels))},
    )


@view_of.register
def alignment_view(found: Alignment) -> View:
    gain, summary, sections = found.gain, "no revision won", []
    tried = [
        f"Round {one.round}, {one.training_gain:+z.2f} on dev: {clip(one.reason, 200)}"
        for one in found.proposals
    ]
    why = [
        f"Tried {count(len(tried), 'revision')}, from the disagreements on "
        f"{count(found.training_cases, 'dev case')}.",
        *indent(tried),
    ]
    if gain:
        why.append(
            f"On {count(found.held_out_cases, 'held-out case')}, the best changes kappa by "
            f"{gain.difference:+.2f}."
        )
        bars = [Bar("As it is", gain.before, muted=True), Bar("Revised", gain.after)]
        chart = charts.intervals("kappa", bars, None)
        sections.append(Section("Kappa", caption="On the held-out cases.", chart=chart))
        if found.improved:
            summary = f"held-out kappa {figure(gain.before.value)} -> {gain.after}"

    def data() -> Json:
        entry = analysis_data(replace(found, judge=None))
        del entry["judge"]
        return entry | {"improved": found.improved}

    return analysis_view(
        found,
        summary,
        found.doubts,
        lines=why,
        diff=(found.diff or "").splitlines(),
        sections=sections,
        remarks=[f"Sent {found.requests:,} of {found.budget:,} calls, {dollars(found.cost_usd)}."],
        data=data,
    )


def _panels_view(found: Panels) -> View:
    def cost(panel: PanelChoice) -> str:
        if found.unit == "usd":
            return f"{dollars(panel.cost)} per 1,000"
        return f"{count(int(panel.cost), 'call')} a case"

    def members(panel: PanelChoice) -> str:
        return " + ".join(clip(name, 40) for name in panel.judges)

    rows = [
        [members(one), cost(one), str(one.kappa), f"{one.gain:+z.2f}" if one.gain else ""]
        for one in found.sizes
    ]
    table = TextTable(["best of each size", "cost", "held-out kappa", "gain"], rows)
    advice = f"Use {members(found.best)} alone: no panel is clearly better."
    if len(found.best.judges) > 1:
        advice = f"Let these vote, if the gain is worth {cost(found.best)}: {members(found.best)}."
    return View(
        name=f"{named('Panels', found.criterion)}, each judge at its present cut",
        sections=[Section("The best panels", table=table)],
        next_steps=[advice],
    )


def _chances(found: Tuning) -> Iterator[Section]:
    if (best := found.chance) is None:
        return
    fits = [[one.method, f"{one.brier:.3f}", f"{one.ece:.3f}"] for one in found.calibrations]
    yield Section("Fits", table=TextTable(["score to chance", "Brier score", "ECE"], fits))
    curves = {
        one.method: [(p.predicted, p.observed.value or 0, p.share) for p in one.curve]
        for one in [*(one for one in found.calibrations if one.method == "raw"), best]
    }
    rows = [[f"{p.predicted:.0%}", f"{p.observed:.0%}", f"{p.share:.0%}"] for p in best.curve]
    yield Section(
        "Scores as chances",
        caption="On the line, a chance of 80% comes true 80% of the time. "
        "A dot's area is its cases.",
        chart=charts.reliability(curves),
        table=TextTable([f"{best.method} says", "people pass", "of cases"], rows),
    )


def _bands(found: Tuning) -> Iterator[Section]:
    if not found.bands:
        return
    rows = [["none, present cut", "100%", f"{found.agreement:.0%}"]] + [
        [f"{one.low:g} up to {one.high:g}", f"{one.coverage:.0%}", f"{one.agreement:.0%}"]
        for one in found.bands
    ]
    points = [(1.0, found.agreement), *((one.coverage, one.agreement) for one in found.bands)]
    yield Section(
        "Review",
        caption="What is gained by sending the least certain scores to a person.",
        chart=charts.coverage(points),
        table=TextTable(["scores to review", "coverage", "agreement"], rows),
    )

"""Probes, tuning, a corrected pass rate, and whatever else ends in a recommendation."""

import textwrap
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from calibrate.diagnostics.alt_test import AltTest
from calibrate.diagnostics.result import Diagnosis
from calibrate.diagnostics.view import meaning
from calibrate.render import charts
from calibrate.render.charts import Bar
from calibrate.render.text import count
from calibrate.render.view import Panel, Table, View, title
from calibrate.sampling.pass_rate import PassRate
from calibrate.sampling.queue import Queue
from calibrate.stats.interval import Estimate
from calibrate.tuning.alignment import Alignment
from calibrate.tuning.thresholds import Tuning

_MOST_SLICES = 10
_FINDINGS = {True: "⚠ Bias.", False: "Noise could explain it."}


def worded_view(result: object, name: str, panels: list[Panel]) -> View:
    """A result in the words of the terminal: its first line, its advice, and then the rest."""
    first, _, rest = repr(result).partition("\n")
    said = getattr(result, "recommendation", "")
    rest = textwrap.dedent(rest).replace(said, "").strip("\n ") if said else textwrap.dedent(rest)
    about, _, answer = first.partition("  ")
    headline = answer if answer and said else first
    return View(
        name=about if answer and said else name,
        headline=headline[:1].upper() + headline[1:],
        lines=[said] * bool(said),
        panels=[*panels, *[Panel("In full", verbatim=rest, wide=True)] * bool(rest)],
    )


def probe_panels(found: Diagnosis) -> Iterator[Panel]:
    if found.slices:
        shown, weak = found.slices[:_MOST_SLICES], len(found.weak_slices)
        bars = [Bar(f"{'⚠ ' * one.flagged}{one.value}", one.kappa) for one in shown]
        keys = ", ".join(dict.fromkeys(f"“{one.key}”" for one in shown))
        lowest = f" The lowest {len(shown)} of {len(found.slices)}." * (
            len(shown) < len(found.slices)
        )
        finding = f"⚠ marks {count(weak, 'slice')} that" if weak else "No slice"
        overall = found.kappa.value or 0.0
        yield Panel(
            "By slice",
            f"Cases by {keys}.{lowest} {finding} "
            f"{'fall' if weak > 1 else 'falls'} below the rest by more than noise.",
            charts.intervals("slices", bars, (f"overall {overall:.2f}", overall)),
        )
    if found.probes:
        names = {name: name.replace("_", "-").capitalize() for name in found.probes}
        bars = [Bar(names[name], probe.effect) for name, probe in found.probes.items()]
        rows = []
        for name, probe in found.probes.items():
            said = meaning(probe, found.scale).replace("people", "the labels")
            rows.append([names[name], f"{_FINDINGS[probe.flagged]} It {said}."])
        yield Panel(
            "Bias",
            "Noise alone makes gaps too, so not every gap is a bias.",
            charts.intervals("probes", bars, ("no bias", 0), "effect", ".2f", (-0.2, 0.2)),
            Table(["Probe", "Finding"], rows, text_columns=2),
        )


def tuning_panels(found: Tuning) -> Iterator[Panel]:
    bars = [Bar("As it is", found.gain.before if found.gain else found.kappa, muted=True)]
    bars += [Bar("Best cut", found.gain.after)] if found.gain else []
    text = "The best cut is scored on cases that it was not chosen on."
    yield Panel("Kappa", text * bool(found.gain), charts.intervals("kappa", bars, None))
    if (best := found.chance) is not None:
        fits = {
            one.method: [(p.predicted, p.observed.value or 0, p.share) for p in one.curve]
            for one in [*(one for one in found.calibrations if one.method == "raw"), best]
        }
        text = "On the line, a chance of 80% comes true 80% of the time. A dot's area is its cases."
        yield Panel("Scores as chances", text, charts.reliability(fits))
    if found.bands:
        points = [(1.0, found.agreement), *((one.coverage, one.agreement) for one in found.bands)]
        text = "What is gained by sending the least certain scores to a person."
        yield Panel("Review", text, charts.coverage(points))


def rate_panels(found: PassRate) -> Iterator[Panel]:
    bars = [Bar("Judge says", Estimate(found.judge_rate), True), Bar("Corrected", found.pass_rate)]
    chart = charts.intervals("pass_rate", bars, None, "pass rate, with its 95% interval", ".0%")
    yield Panel("Pass rate", "Corrected for the judge's errors on the labelled cases.", chart)


def queue_panels(found: Queue) -> Iterator[Panel]:
    if found.cases:
        shares = {
            "of the pool": np.array([one.share for one in found.strata]),
            "of the queue": np.array([one.labels / len(found.cases) for one in found.strata]),
        }
        chart = charts.paired_bars("strata", [one.code for one in found.strata], shares, "stratum")
        yield Panel("Strata", "Rare verdicts get more than their share of the labels.", chart)


def alt_test_panels(found: AltTest) -> Iterator[Panel]:
    bars = [Bar("Mean", found.advantage_interval)]
    bars += [Bar(one.annotator, Estimate(one.advantage), True) for one in found.annotators[:12]]
    text = "The share of cases on which the judge does at least as well as each annotator."
    yield Panel(
        "Advantage", text, charts.intervals("advantage", bars, None, "share of cases", ".0%")
    )


def alignment_panels(found: Alignment) -> Iterator[Panel]:
    if found.gain is not None:
        bars = [Bar("As it is", found.gain.before, True), Bar("Revised", found.gain.after)]
        yield Panel("Kappa", "On the held-out cases.", charts.intervals("kappa", bars, None))


def kappa_panels(found: Iterable[Diagnosis | Tuning]) -> Iterator[Panel]:
    bars = [Bar(title(one.name, one.criterion), one.kappa) for one in islice(found, 24)]
    yield Panel("Kappa", "Of each judge as it is.", charts.intervals("kappa", bars, None))

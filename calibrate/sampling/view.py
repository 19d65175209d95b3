"""The views of a corrected pass rate and of a labelling queue."""

from dataclasses import asdict

import numpy as np

from calibrate.calibration.analysis import analysis_data, analysis_view
from calibrate.render import charts
from calibrate.render.charts import Bar
from calibrate.render.text import clip, count
from calibrate.render.view import Section, TextTable, View, view_of
from calibrate.sampling.estimate import PassRate
from calibrate.sampling.sample import Queue
from calibrate.stats.interval import Estimate


@view_of.register
def rate_view(rate: PassRate) -> View:
    lines = [
        f"The judge passes {rate.judge_rate:.1%} of "
        f"{count(rate.unlabelled - rate.unanswered, 'unlabelled case')}.",
        f"Corrected with {count(rate.labelled, 'labelled case')} "
        f"(design: {rate.design}; {rate.method} estimate).",
    ]
    if rate.sensitivity is not None and rate.specificity is not None:
        lines.append(
            f"It passes {rate.sensitivity:.0%} of what people pass (TPR), and fails "
            f"{rate.specificity:.0%} of what they fail (TNR)."
        )
    if rate.unanswered:
        lines.append(
            f"The interval is widened for {count(rate.unanswered, 'case')} with no verdict, "
            "which could have gone either way."
        )
    bars = [Bar("Judge says", Estimate(rate.judge_rate), True), Bar("Corrected", rate.pass_rate)]
    section = Section(
        "Pass rate",
        caption="Corrected for the judge's errors on the labelled cases.",
        chart=charts.intervals("pass_rate", bars, None, "pass rate, with its 95% interval", ".0%"),
    )
    return analysis_view(
        rate,
        f"true pass rate {rate.pass_rate:.1%}",
        rate.doubts,
        lines=lines,
        sections=[section],
        data=lambda: analysis_data(rate) | {"tpr": rate.sensitivity, "tnr": rate.specificity},
    )


@view_of.register
def queue_view(queue: Queue) -> View:
    summary = f"{count(len(queue.cases), 'case')} to label, of {queue.pool:,} that have no label"
    return analysis_view(
        queue,
        summary if queue.cases else "every judged case has a label",
        lines=[_outlook(queue)],
        sections=[_strata(queue)] if queue.cases else [],
        rows=lambda: map(asdict, queue.cases),
    )


def _strata(queue: Queue) -> Section:
    rows = [
        [s.code, clip(s.verdict, 40), f"{s.share:.1%}", f"{s.labels:,}", f"{s.weight:.2f}"]
        for s in queue.strata
    ]
    shares = {
        "of the pool": np.array([one.share for one in queue.strata]),
        "of the queue": np.array([one.labels / len(queue.cases) for one in queue.strata]),
    }
    return Section(
        "Strata",
        caption="Rare verdicts get more than their share of the labels.",
        chart=charts.paired_bars("strata", [one.code for one in queue.strata], shares, "stratum"),
        table=TextTable(["stratum", "the judge", "of the pool", "to label", "weight"], rows, 2),
    )


def _outlook(queue: Queue) -> str:
    kappa, floor, needed = queue.kappa, queue.min_kappa, queue.labels_needed
    if kappa.value is None:
        return "There is no kappa yet. Sample again after labelling, to see how many more it takes."
    side = "clears" if kappa.value >= floor else "misses"
    now = f"Kappa is {kappa} on {count(queue.labelled, 'labelled case')}"
    if needed is None:
        return f"{now}: too near {floor:.2f} for a hundred times the labels to settle its side."
    if not needed:
        return f"{now}: it is already settled that it {side} {floor:.2f}."
    return (
        f"{now}. If it holds there, about {count(needed, 'more label')} would settle that it "
        f"{side} {floor:.2f}."
    )

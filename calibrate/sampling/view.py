"""A corrected pass rate and a labelling queue, as text."""

from calibrate.render.text import clip, count, table
from calibrate.report.advice import laid_out, spelled
from calibrate.sampling.pass_rate import PassRate
from calibrate.sampling.queue import Queue

_WIDE = 0.1


def describe_rate(rate: PassRate) -> str:
    lines = [
        f"The judge passes {rate.judge_rate:.1%} of "
        f"{count(rate.unlabelled - rate.unanswered, 'unlabelled case')}.",
        f"Corrected with {count(rate.labelled, 'labelled case')} "
        f"(design: {rate.design}; {rate.method} estimate).",
    ]
    if rate.sensitivity is not None and rate.specificity is not None:
        lines.append(
            f"It passes {rate.sensitivity:.0%} of what people pass, and fails "
            f"{rate.specificity:.0%} of what they fail."
        )
    if rate.unanswered:
        lines.append(
            f"The interval is widened for {count(rate.unanswered, 'case')} with no verdict, "
            "which could have gone either way."
        )
    doubts = [f"Inconclusive. {clip(doubt, 400)}" for doubt in rate.doubts]
    return laid_out(rate, f"true pass rate {spelled(rate.pass_rate, '.1%')}", doubts, lines)


def recommend_rate(rate: PassRate) -> str:
    if rate.doubts:
        return "Get the missing verdicts before reporting a pass rate."
    found = rate.pass_rate
    steps = [f"Report {spelled(found, '.1%')}. Uncorrected, the judge gives {rate.judge_rate:.1%}."]
    if rate.method == "Rogan-Gladen":
        steps.append("It holds if the judge errs on the traffic as it does on the labelled cases.")
    if (found.high or 0) - (found.low or 0) > _WIDE:
        steps.append("To narrow it, label more of the traffic: calibrate sample")
    return " ".join(steps)


def describe_queue(queue: Queue) -> str:
    rows = [
        [
            one.code,
            clip(one.verdict, 40),
            f"{one.share:.1%}",
            f"{one.labels:,}",
            f"{one.weight:.2f}",
        ]
        for one in queue.strata
    ]
    answer = f"{count(len(queue.cases), 'case')} to label, of {queue.pool:,} that have no label"
    return laid_out(
        queue,
        answer if queue.cases else "every judged case has a label",
        [_outlook(queue)],
        table(["stratum", "the judge", "of the pool", "to label", "weight"], rows, 2)
        if rows
        else [],
    )


def recommend_queue(queue: Queue) -> str:
    if queue.cases:
        return "Label them from the top, and keep the stratum and weight columns with the labels."
    if queue.labels_needed == 0:
        return "No more labels are needed to settle the floor."
    return "Add unlabelled cases, with the judge's verdicts on them, and sample again."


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

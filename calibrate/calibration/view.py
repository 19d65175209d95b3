"""The view of one judge against the labels: its verdict, its figures and its JSON."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, astuple, dataclass
from datetime import datetime

from calibrate.calibration import evidence
from calibrate.calibration.case_list import Calls, case_examples, case_rows, problem_cases
from calibrate.calibration.findings import Finding, Jitter
from calibrate.calibration.heldout_view import (
    heldout_data,
    heldout_figures,
    progress_lines,
    side_name,
)
from calibrate.calibration.result import Calibration, Reliability
from calibrate.core.verdict import Note
from calibrate.render.labels import apart
from calibrate.render.text import clip, count, figure, likely, named, usage_lines
from calibrate.render.view import Figure, Json, Tone, View, usage_data, view_of
from calibrate.stats.interval import Estimate

MOST_CASES = 20
_MOST_ANNOTATORS = 6
_WORDING: dict[Reliability, tuple[Tone, str, str]] = {
    Reliability.RELIABLE: (
        "pass",
        "This judge agrees well with the labels.",
        "This judge agrees well with the labels: the whole interval is above {:.2f}.",
    ),
    Reliability.LIKELY_RELIABLE: (
        "unsure",
        "This judge is probably good enough.",
        "Probably good enough: at least {:.2f}, though the interval reaches below.",
    ),
    Reliability.DOUBTFUL: (
        "fail",
        "This judge is probably not good enough.",
        "Probably not good enough: below {:.2f}, though the interval reaches it.",
    ),
    Reliability.UNRELIABLE: (
        "fail",
        "Do not rely on this judge.",
        "Do not rely on this judge: its agreement with the labels is below {:.2f}.",
    ),
    Reliability.INCONCLUSIVE: (
        "unsure",
        "We cannot tell yet whether to trust this judge.",
        "Inconclusive: whether kappa reaches {:.2f} rests on the unanswered cases.",
    ),
    Reliability.FAILING: ("fail", "This judge would not pass its gate.", ""),
}
"""A verdict's tone, its plain sentence, and its sentence about the floor."""


@dataclass(frozen=True)
class ReportContext:
    """What a project knows of a judge beyond one result."""

    baseline: Calibration | None = None
    worse: Sequence[str] = ()
    better: Sequence[str] = ()
    failures: Sequence[str] = ()
    """Why the gate would fail it."""
    lines: Sequence[str] = ()
    history: Sequence[tuple[datetime, Estimate]] = ()
    notes: Sequence[Note] = ()
    earlier: Callable[[], Calls] = dict
    """The baseline's calls on the cases that moved."""

    def verdict(self, result: Calibration) -> Reliability:
        failing = self.failures and tone(result.reliability) != "fail"
        return Reliability.FAILING if failing else result.reliability


NO_CONTEXT = ReportContext()


@view_of.register(Calibration)
def calibration_view(
    result: Calibration, context: ReportContext = NO_CONTEXT, *, ranked: bool = False
) -> View:
    """A judge that is `ranked` leaves out what its ranking has said of the labels."""
    verdict, baseline, floor = context.verdict(result), context.baseline, result.min_kappa
    digits, held = kappa_digits(result), None if result.heldout is result else result.heldout
    bars = evidence.kappa_bars(
        result.kappa,
        held.kappa if held else None,
        baseline.kappa if baseline else None,
        result.human_kappa,
    )
    why = [answer(result)] if verdict is Reliability.INCONCLUSIVE else []
    missing = f"{result.unanswered:,} with no verdict" if result.unanswered else "all answered"
    return View(
        name=named(result.name, result.criterion),
        title=page_title(result),
        summary=f"{side_name(result)}kappa {result.kappa:z{digits}}",
        verdict=verdict,
        tone=tone(verdict),
        leads_with_verdict=False,
        headline=_WORDING[verdict][1],
        lines=[*progress_lines(result), answer(result), *context.failures, *context.lines],
        plain_lines=[
            *why,
            *context.failures,
            *_plainly(result),
            *progress_lines(result),
            *context.lines,
        ],
        figures=[
            Figure("Kappa", figure(result.kappa.value, digits), likely(result.kappa, digits)),
            *heldout_figures(result),
            _agreement(result),
            *key_figures(result),
            *(() if ranked else annotator_figures(result)),
            _jitter(result),
            Figure("Labelled cases", f"{result.cases:,}", missing),
        ],
        sections=[
            evidence.kappa_section(bars, floor),
            *evidence.confusion_section(result),
        ],
        charts=lambda: [
            *evidence.verdict_charts(result),
            *evidence.history_sections(context.history, floor),
        ],
        examples=lambda most: case_examples(result, most),
        show=3,
        listing=lambda: problem_cases(result, context.earlier(), context.worse, context.better),
        remarks=usage_lines(result.usage),
        notes=[
            *context.notes,
            *(evidence.judge_notes(result) if ranked else evidence.notes(result)),
        ],
        data=lambda: calibration_data(result),
        rows=lambda: case_rows(result),
    )


def page_title(result: Calibration) -> str:
    """For a page, which has room for the part in which long names differ."""
    return clip(result.name, 300) + (f" on {clip(result.criterion)}" if result.criterion else "")


def kappa_digits(result: Calibration) -> str:
    """A format in which neither kappa nor an end of its interval is rounded up to the floor."""
    return apart(astuple(result.kappa), result.min_kappa)


def key_figures(result: Calibration) -> Iterator[Figure]:
    """The statistics that stand beside kappa wherever a judge is shown: gates and rankings too."""
    for title, rate, level in (("TPR", result.tpr, 1), ("TNR", result.tnr, 0)):
        if rate is not None and rate.value is not None:
            label, does = clip(result.scale.levels[level], 30), "passes" if level else "fails"
            said = f"{title} {rate:.0%}: the share of the cases labelled {label} that it {does}."
            yield Figure(title, f"{rate.value:.0%}", likely(rate, ".0%"), [said])


def calibration_data(result: Calibration) -> Json:
    """A judge's entry in the `--json` document."""
    bounds, linked, people = result.kappa_range, result.association, result.reference
    humans = None
    if result.human_kappa:
        humans = {
            "fleiss_kappa": people.fleiss_kappa,
            "alpha": people.alpha,
            "annotators": list(map(asdict, people.annotators)),
        }
    return {
        "name": result.name,
        "criterion": result.criterion,
        "scale": str(result.scale),
        "weights": people.weighting,
        "cases": result.cases,
        "repeats": result.repeats,
        "errors": result.errors,
        "error_kinds": result.error_kinds,
        "not_applicable": result.not_applicable,
        "unanswered": result.unanswered,
        "reliability": result.reliability,
        "kappa": asdict(result.kappa),
        **heldout_data(result),
        "kappa_unanswered": bounds and {"worst": bounds[0], "best": bounds[1]},
        "agreement": asdict(result.agreement),
        "tpr": result.tpr and asdict(result.tpr),
        "tnr": result.tnr and asdict(result.tnr),
        "human_kappa": result.human_kappa and asdict(result.human_kappa),
        "humans": humans,
        "confusion": {"labels": result.scale.levels, "counts": result.confusion.round(9).tolist()},
        "classes": {level: asdict(scores) for level, scores in result.classes.items()},
        "ac1": result.ac1,
        "auc": result.auc,
        "icc": result.icc,
        "association": linked and asdict(linked),
        "jitter": result.jitter and _jitter_data(result.jitter),
        "jitter_intervals": result.jitter
        and {name: asdict(found) for name, found in result.jitter.intervals.items()},
        "disagreement_count": result.disagreement_count,
        "disagreements": list(map(_finding_data, result.worst(MOST_CASES))),
        "usage": usage_data(result.usage),
        **notes_data(evidence.notes(result)),
        "gate": None,
    }


def notes_data(found: Sequence[Note]) -> Json:
    return {"notes": list(map(str, found)), "note_codes": [note.code for note in found]}


def tone(verdict: Reliability) -> Tone:
    return _WORDING[verdict][0]


def answer(result: Calibration) -> str:
    """Whether the judge can be trusted, in a sentence."""
    if result.mismatch:
        return f"No kappa: {clip(result.mismatch, 400)}"
    if not len(result.answered):
        return "No kappa: the judge gave no valid verdict on any labelled case."
    if result.doubts:
        return f"Inconclusive. {' '.join(result.doubts)}"
    if result.kappa.value is None:
        return "No kappa: people gave all these cases one label. Label some of the other kind."
    if (held := result.heldout) not in (None, result):
        return f"On the held-out cases: {answer(held or result)}"
    return _WORDING[result.reliability][2].format(result.min_kappa)


def annotator_figures(result: Calibration) -> Iterator[Figure]:
    if (kappa := result.human_kappa) is None:
        return
    annotators = result.annotators
    uneven = len({annotator.cases for annotator in annotators}) > 1
    each = ", ".join(
        f"{clip(one.name, 24)} {figure(one.kappa)}"
        + (f" ({count(one.cases, 'case')})" if uneven else "")
        for one in annotators[:_MOST_ANNOTATORS]
    )
    if len(annotators) > _MOST_ANNOTATORS:
        each += f" and {len(annotators) - _MOST_ANNOTATORS:,} more"
    lines = [
        f"Human agreement: annotators agree with each other at kappa {kappa}.",
        f"Each against the rest: {each}.",
    ]
    if kappa.value is None:
        lines = ["The cases that annotators share are too few to show how well they agree."]
    yield Figure("Annotators' kappa", figure(kappa.value), likely(kappa), lines)


def _agreement(result: Calibration) -> Figure:
    agreement, weighting, lines = result.agreement, result.reference.weighting, []
    if agreement.value is not None:
        calls = f", {result.repeats} calls each" if result.repeats > 1 else ""
        against = "the majority label" if result.reference.consensus else "a label"
        lines.append(
            f"A call matches {against} {agreement.value:.0%} of the time "
            f"[{agreement.low:.0%}, {agreement.high:.0%}], "
            f"on {count(len(result.answered), 'case')}{calls}."
        )
    if linked := result.association:
        side = "above" if linked.bias > 0 else "below"
        lines += [
            f"It is off by {linked.mae:.2f} on average, and runs {abs(linked.bias):.2f} {side} the "
            f"labels. Kappa is {'unweighted' if weighting == 'none' else weighting}.",
            f"Pearson {figure(linked.pearson)}, Spearman {figure(linked.spearman)}, "
            f"Kendall {figure(linked.kendall)}, ICC {figure(result.icc)}.",
        ]
    if result.auc is not None:
        lines.append(f"Scores are cut at {result.verdicts.threshold:g}. AUC {result.auc:.2f}.")
    return Figure("Agreement", figure(agreement.value, ".0%"), likely(agreement, ".0%"), lines)


def _jitter(result: Calibration) -> Figure:
    if (jitter := result.jitter) is None:
        lines = ["Jitter is not measured: that takes two or more calls a case."]
        return Figure("Unstable cases", "–", "needs two calls a case", lines)
    found = jitter.intervals
    lines = [
        f"Steady: no verdict changed between calls (score SD {figure(jitter.score_sd)}). On other "
        f"cases, up to {found['unstable_share'].high:.0%} might."
    ]
    if jitter.unstable_share:
        how = "have scores on both sides of the threshold" if result.auc is not None else "flip"
        lines = [
            f"Jitter: {found['unstable_share']:.0%} of cases {how}; two calls differ "
            f"{found['flip_rate']:.0%} of the time (score SD {figure(jitter.score_sd)}, "
            f"alpha {figure(jitter.alpha)})."
        ]
        if votes := [f"{found[f'vote_kappa_{n}']} with {n} calls" for n in jitter.vote_kappa]:
            lines.append(f"A vote would reach kappa {' and '.join(votes)}.")
    detail = f"over {result.repeats} calls each"
    return Figure("Unstable cases", f"{jitter.unstable_share:.0%}", detail, lines)


def compared_with(result: Calibration) -> Iterator[str]:
    """Which label counts, where a case has several."""
    people = result.reference
    if people.case.codes.size == result.cases:
        return
    said = "Where a case has several labels, the judge is compared with " + (
        "their majority."
        if people.consensus
        else "each annotator in turn, not with their majority."
    )
    settled = len(people.raters) < len(people.given)
    yield f"{said} An adjudicated label overrules the others." if settled else said


def _plainly(result: Calibration) -> Iterator[str]:
    kappa, floor, tpr, tnr = result.kappa, result.min_kappa, result.tpr, result.tnr
    if kappa.value is None or kappa.low is None or kappa.high is None:
        return
    share = figure(result.agreement.value, apart([result.agreement.value], 1.0, spec=".0%"))
    said = f"It gives the same verdict as the label {share} of the time."
    if tpr and tnr and tpr.value is not None and tnr.value is not None:
        bad, good = result.scale.levels
        said += (
            f" It says “{good}” to {1 - tnr.value:z.0%} of the cases labelled “{bad}”, "
            f"and “{bad}” to {1 - tpr.value:z.0%} of those labelled “{good}”."
        )
    if (linked := result.association) is not None:
        said += f" Its ratings are off by {linked.mae:.1f} on average."
    yield said
    yield from compared_with(result)
    scores = "it scores"
    if (held := result.heldout) and held is not result and held.kappa.value is not None:
        scores = f"it scores {kappa.value:z.2f}, and on the held-out cases"
        kappa = held.kappa
    open_question = (kappa.low or 0) < floor <= (kappa.high or 0)
    more = " More labels would settle whether it does." if open_question else ""
    yield (
        f"On a scale where guessing scores 0 and perfect agreement 1 (kappa), {scores} "
        f"{kappa.value:z{apart([kappa.value], floor)}}. It needs to reach {floor:.2f}.{more}"
    )
    people = result.human_kappa.value if result.human_kappa else None
    if people is not None and people < floor:
        yield f"The annotators reach only {people:.2f} with each other, so their guide needs work."


def _finding_data(found: Finding) -> Json:
    calls = list(map(asdict, found.calls))
    notes = {"notes": found.notes} if found.notes else {}
    return {"id": found.id, "labels": found.labels, "calls": calls, **notes}


def _jitter_data(jitter: Jitter) -> Json:
    flakiest = jitter.flakiest(MOST_CASES)
    return {
        "unstable_share": jitter.unstable_share,
        "flip_rate": jitter.flip_rate,
        "score_sd": jitter.score_sd,
        "alpha": jitter.alpha,
        "measured": jitter.measured,
        "vote_kappa": {str(voters): kappa for voters, kappa in jitter.vote_kappa.items()},
        "unstable": list(map(_finding_data, flakiest)),
        "straddling": [] if jitter.verdicts.score is None else [found.id for found in flakiest],
    }

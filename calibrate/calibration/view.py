"""Calibration results as text: the answer first, then why, then the cases to read."""

import time
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from calibrate.calibration.findings import Finding
from calibrate.calibration.notes import judge_notes, label_notes, notes, scale_notes
from calibrate.calibration.result import Calibration
from calibrate.core.usage import Usage
from calibrate.render.text import clip, count, dollars, figure, indent, note_lines, table

FLOOR = 0.6
_MOST_IN_FULL = 3
_MOST_LEVELS = 12
_MOST_ANNOTATORS = 6


def describe_all(results: Sequence[Calibration], show: int = 3) -> str:
    """One result in full. Of several, a ranking for each criterion, and details if they are few."""
    if len(results) == 1:
        return describe(results[0], show=show)
    groups = groupby(results, key=lambda result: id(result.human_labels))
    rankings = ["\n".join(_ranking(list(judges))) for _, judges in groups]
    if len(results) > _MOST_IN_FULL:
        return "\n\n".join([*rankings, "For one judge's errors and cases, add --judge NAME."])
    return "\n\n".join([*rankings, *(describe(r, show=show, ranked=True) for r in results)])


def describe(result: Calibration, floor: float = FLOOR, show: int = 3, ranked: bool = False) -> str:
    """One judge, with `show` examples of each kind of trouble, less what a ranking has said."""
    humans, said = ([], judge_notes(result)) if ranked else (_humans(result), notes(result))
    criterion = f" on {clip(result.criterion, 40)}" if result.criterion else ""
    sections = [
        [answer(result, floor), *_agreement(result), *humans, *_jitter(result)],
        _confusion(result),
        _examples(
            f"Worst of {count(result.disagreement_count, 'disagreement')}", result.worst(show)
        ),
        _examples("Flakiest cases", result.jitter.flakiest(show) if result.jitter else []),
        [*(usage_line(result.usage) if result.usage else []), *note_lines(said)],
    ]
    body = "\n\n".join("\n".join(indent(section)) for section in sections if section)
    return f"{clip(result.name, 60)}{criterion}  kappa {result.kappa}\n{body}"


def answer(result: Calibration, floor: float = FLOOR) -> str:
    """Whether the judge can be trusted, in a sentence."""
    kappa, bounds = result.kappa, result.kappa_range
    if result.mismatch:
        return f"No kappa: {clip(result.mismatch, 400)}"
    if not len(result.answered):
        return "No kappa: the judge gave no valid verdict on any labelled case."
    if result.doubts:
        return f"Inconclusive. {' '.join(result.doubts)}"
    if kappa.value is None or kappa.low is None or kappa.high is None:
        return "No kappa: people gave all these cases one label. Label some of the other kind."
    worst, best = bounds or (kappa.value, kappa.value)
    if worst < floor <= best:
        return f"Inconclusive: whether kappa reaches {floor:.2f} rests on the unanswered cases."
    if kappa.high < floor:
        return f"Do not rely on this judge: its agreement with the labels is below {floor:.2f}."
    if kappa.value < floor:
        return f"Probably not good enough: below {floor:.2f}, though the interval reaches it."
    if kappa.low < floor:
        return f"Probably good enough: at least {floor:.2f}, though the interval reaches below."
    return f"This judge agrees well with the labels: the whole interval is above {floor:.2f}."


def usage_line(usage: Usage) -> list[str]:
    """What was called, what was reused, and what it cost."""
    parts = []
    if usage.requests:
        tokens = usage.input_tokens + usage.output_tokens
        extra = [f"{usage.retries:,} retried"] * bool(usage.retries)
        extra += [f"{usage.asked_again:,} after an unreadable reply"] * bool(usage.asked_again)
        parts.append(
            count(usage.requests, "request")
            + f" ({', '.join(extra)})" * bool(extra)
            + f", {usage.input_tokens:,} tokens in and {usage.output_tokens:,} out" * bool(tokens)
            + f", {dollars(usage.cost_usd)}."
        )
    if usage.oldest_stored is not None:
        parts.append(
            f"Reused {count(usage.from_store, 'stored reply', 'stored replies')}, the oldest from "
            f"{_age(usage.oldest_stored)} ago; --fresh measures again."
        )
    return parts


def finding_lines(found: Finding) -> list[str]:
    """A case's labels and verdicts, its text, and one reason for each different verdict."""
    verdicts = [call.label or f"({call.error})" for call in found.calls]
    scores = [call.score for call in found.calls if call.score is not None]
    spread = " to ".join(dict.fromkeys(f"{pick(scores):.2f}" for pick in (min, max) if scores))
    people = _tally(list(found.labels.values())) or "none"
    lines = [f"{clip(found.id, 60)}  labels: {people}  judge: {_tally(verdicts)}"]
    lines[0] += f" (score {spread})" * bool(spread)
    if found.case is not None:
        for name, text in (("input", found.case.input), ("output", found.case.actual_output)):
            lines += [f"  {name}: {clip(text, 200)}"] if text else []
    reasons: dict[str, str] = {}
    for verdict, call in zip(verdicts, found.calls, strict=True):
        if call.reason and call.reason not in reasons.values():
            reasons.setdefault(verdict, call.reason)
    for verdict, reason in reasons.items():
        lines.append(
            f"  {'reason' if len(reasons) == 1 else clip(verdict, 30)}: {clip(reason, 260)}"
        )
    return lines


def _agreement(result: Calibration) -> list[str]:
    agreement, weighting = result.agreement, result.human_labels.weighting
    if agreement.value is None:
        return []
    calls = f", {result.repeats} calls each" * (result.repeats > 1)
    against = "the majority label" if result.human_labels.consensus else "a label"
    lines = [
        f"A call matches {against} {agreement.value:.0%} of the time "
        f"[{agreement.low:.0%}, {agreement.high:.0%}], "
        f"on {count(len(result.answered), 'case')}{calls}."
    ]
    if linked := result.association:
        side = "above" if linked.bias > 0 else "below"
        lines.append(
            f"It is off by {linked.mae:.2f} on average, and runs {abs(linked.bias):.2f} {side} the "
            f"labels. Kappa is {'unweighted' if weighting == 'none' else weighting}."
        )
        lines.append(
            f"Pearson {figure(linked.pearson)}, Spearman {figure(linked.spearman)}, "
            f"Kendall {figure(linked.kendall)}, ICC {figure(result.icc)}."
        )
    if result.auc is not None:
        lines.append(f"Scores are cut at {result.verdicts.threshold:g}. AUC {result.auc:.2f}.")
    return lines


def _humans(result: Calibration) -> list[str]:
    if result.human_kappa is None:
        return []
    annotators = result.annotators
    uneven = len({annotator.cases for annotator in annotators}) > 1
    each = ", ".join(
        f"{clip(a.name, 24)} {figure(a.kappa)}" + f" ({count(a.cases, 'case')})" * uneven
        for a in annotators[:_MOST_ANNOTATORS]
    )
    more = f" and {len(annotators) - _MOST_ANNOTATORS:,} more" * (
        len(annotators) > _MOST_ANNOTATORS
    )
    lines = [f"The ceiling: annotators agree with each other at kappa {result.human_kappa}."]
    return [*lines, f"Each against the rest: {each}{more}."]


def _jitter(result: Calibration) -> list[str]:
    jitter = result.jitter
    if jitter is None:
        return ["Jitter is not measured: that takes two or more calls a case."]
    if not jitter.unstable_share:
        return [f"Steady: no verdict changed between calls (score SD {figure(jitter.score_sd)})."]
    how = "have scores on both sides of the threshold" if result.auc is not None else "flip"
    lines = [
        f"Jitter: {jitter.unstable_share:.0%} of cases {how}; two calls differ "
        f"{jitter.flip_rate:.0%} of the time (score SD {figure(jitter.score_sd)}, "
        f"alpha {figure(jitter.alpha)})."
    ]
    if votes := [f"{figure(kappa)} with {n} calls" for n, kappa in jitter.vote_kappa.items()]:
        lines.append(f"A vote would reach kappa {' and '.join(votes)}.")
    return lines


def _confusion(result: Calibration) -> list[str]:
    counts, classes = result.confusion, list(result.classes.items())
    used = [i for i in range(len(classes)) if counts[i].any() or counts[:, i].any()]
    if not 0 < len(used) <= _MOST_LEVELS:
        return []
    used = used[::-1] if result.scale.kind == "binary" else used
    spec = ",.0f" if abs(counts - counts.round()).max() < 1e-6 else ",.1f"
    header = ["label \\ judge", *(clip(classes[i][0], 16) for i in used), "recall", "precision"]
    rows = [
        [
            clip(classes[i][0], 24),
            *(format(counts[i, j], spec) for j in used),
            figure(classes[i][1].recall, ".0%"),
            figure(classes[i][1].precision, ".0%"),
        ]
        for i in used
    ]
    return table(header, rows)


def _examples(title: str, found: list[Finding]) -> list[str]:
    lines = [line for finding in found for line in finding_lines(finding)]
    return [f"{title}:", *indent(lines)] if found else []


def _ranking(results: list[Calibration]) -> list[str]:
    first = results[0]
    ranked = sorted(results, key=lambda r: (r.kappa.value is None, -(r.kappa.value or 0), r.name))
    rows = [
        [
            clip(result.name, 40),
            str(result.kappa),
            figure(result.agreement.value, ".0%"),
            figure(result.jitter.unstable_share if result.jitter else None, ".0%"),
            f"{result.errors:,}",
            f"{result.unanswered:,}",
            " to ".join(map(figure, result.kappa_range or ())),
        ]
        for result in ranked
    ]
    header = ["judge", "kappa", "agreement", "unstable", "errors", "unanswered", "kappa with them"]
    title = f"{clip(first.criterion or 'All judges', 40)}: {count(first.cases, 'labelled case')}"
    best = f"{clip(ranked[0].name, 40)} ranks first. {answer(ranked[0])}"
    lost = [f"{clip(r.name, 40)}: {note}" for r in ranked for note in scale_notes(r)]
    body = [
        best,
        *_humans(first),
        "",
        *table(header, rows),
        "",
        *note_lines(label_notes(first) + lost),
    ]
    return [title, *indent(body)]


def _tally(labels: list[str]) -> str:
    counted = Counter(labels).most_common(6)
    return ", ".join(clip(label, 30) + f" x{n}" * (n > 1) for label, n in counted)


def _age(moment: float) -> str:
    seconds = max(0.0, time.time() - moment)
    units = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))
    name, length = next((unit for unit in units if seconds >= unit[1]), units[-1])
    return count(int(seconds // length), name)

"""The cases that a judge gets wrong or cannot make up its mind on."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress, groupby, islice
from statistics import fmean, multimode

import numpy as np

from calibrate.calibration.findings import Finding, JudgeCall, findings
from calibrate.calibration.human_labels import ADJUDICATORS
from calibrate.calibration.levels import Levels
from calibrate.calibration.result import Calibration
from calibrate.data.loading import Texts
from calibrate.render import charts
from calibrate.render.labels import distinct
from calibrate.render.text import clip, count
from calibrate.render.view import Chart, Json, ListedCase, Listing, Section

MOST_MAPPED = 12
_MOST_REPEATS = 10
_MOST_NOTES = 3

Calls = Mapping[str, Sequence[JudgeCall]]
"""By case id."""


def case_examples(result: Calibration, most: int) -> Iterator[Section]:
    """The worst disagreements and the flakiest cases, for text."""
    broken = result.progress.broken[:most] if result.progress else []
    worst = [case for case in result.worst_ids(most + len(broken)) if case not in broken][:most]
    flakiest = result.jitter.flakiest_ids(most) if result.jitter else []
    for title, ids in (
        ("Broken since the last run:", broken),
        (f"Worst of {count(result.disagreement_count, 'disagreement')}:", worst),
        ("Flakiest cases:", flakiest),
    ):
        if found := findings(ids, result.reference.labels, result.verdicts, {}):
            items = [_example(one, _texts(result, one.id)) for one in found]
            yield Section(title, items=items, headed=True)


def _texts(result: Calibration, case_id: str) -> tuple[str | None, str | None]:
    """A case's input and output. A sheet's are not made into a case, a class slow to import."""
    if isinstance(result.texts, Texts):
        return result.texts.cells(case_id) if case_id in result.texts else (None, None)
    case = result.texts.get(case_id)
    return (case.input, case.actual_output) if case else (None, None)


def problem_cases(
    result: Calibration,
    baseline: Calls | None = None,
    worse: Sequence[str] = (),
    better: Sequence[str] = (),
    partial: bool = False,
) -> Listing:
    """The cases worth reading, the worst first, and then the rest.

    A `partial` run lacks verdicts by design. `baseline` has its calls on the cases that moved.
    """
    failed = result.verdicts.case.take(~result.verdicts.valid).counts()
    unanswered = () if partial else compress(result.reference.ids, result.calls.counts == 0)
    kinds = {
        "Broken": result.progress.broken if result.progress else [],
        "Got worse": worse,
        "Disagreement": result.disagreement_ids,
        "Flips with order": _order_dependent(result),
        "Unstable": result.jitter.unstable_ids if result.jitter else [],
        "No verdict": list(dict.fromkeys([*failed, *unanswered])),
        "Got better": better,
        "Fixed": result.progress.fixed if result.progress else [],
    }
    tags: dict[str, list[str]] = {}
    for kind, ids in kinds.items():
        for case in ids:
            if case not in result.reference.split.hidden:
                tags.setdefault(case, []).append(kind)

    people = result.reference
    answered = (people.ids[at] for at in result.answered.tolist())
    rest = [case for case in answered if case not in tags and case not in people.split.hidden]

    def entries(most: int) -> Iterator[ListedCase]:
        ids, levels = [*tags, *rest][:most], Levels(result)
        labels, verdicts = levels.by_case(people.shares), levels.by_case(result.calls)
        for found in result.findings(ids):
            facets = {
                "Kind": tags.get(found.id, ["Agrees"]),
                "Label": labels.get(found.id, []),
                "Verdict": verdicts.get(found.id, []),
            }
            yield _entry(found, facets, (baseline or {}).get(found.id, []))

    return Listing("Cases to read", len(tags), entries, len(rest))


def _order_dependent(result: Calibration) -> list[str]:
    """The pairs whose verdicts mostly differ between the two orders in which they were shown."""
    verdicts = result.verdicts
    if len(verdicts.order.counts()) < 2:
        return []
    said: dict[str, dict[str, list[float]]] = {}
    for row in np.flatnonzero(verdicts.valid).tolist():
        orders = said.setdefault(verdicts.case[row], {})
        orders.setdefault(verdicts.order[row], []).append(float(verdicts.value[row]))
    usual = {case: [set(multimode(one)) for one in said[case].values()] for case in said}
    return [case for case, modes in usual.items() if not set.intersection(*modes)]


def _example(found: Finding, texts: tuple[str | None, str | None]) -> Section:
    """A case's labels and verdicts, its text, and one reason for each different verdict."""
    verdicts = list(map(_verdict, found.calls))
    labels = _tally(Counter(found.labels.values()))
    title = f"{clip(found.id, 60)}  labels: {labels}  judge: {_tally(Counter(verdicts))}"
    if scores := [call.score for call in found.calls if call.score is not None]:
        ends = dict.fromkeys([f"{min(scores):.2f}", f"{max(scores):.2f}"])
        title += f" (score {' to '.join(ends)})"
    named = zip(("input", "output"), texts, strict=True)
    lines = [f"{name}: {clip(text, 200)}" for name, text in named if text]
    for annotator, note in islice(found.notes.items(), _MOST_NOTES):
        by = f" by {clip(annotator, 24)}" if len(found.labels) > 1 else ""
        lines.append(f"note{by}: {clip(note, 260)}")
    reasons: dict[str, str] = {}
    for verdict, call in zip(verdicts, found.calls, strict=True):
        if call.reason and call.reason not in reasons.values():
            reasons.setdefault(verdict, call.reason)
    for verdict, reason in reasons.items():
        lines.append(f"{'reason' if len(reasons) == 1 else clip(verdict, 30)}: {clip(reason, 260)}")
    return Section(title, lines)


def _entry(
    found: Finding, facets: Mapping[str, Sequence[str]], baseline: Sequence[JudgeCall]
) -> ListedCase:
    summary = {"Labels": _tally(Counter(found.labels.values()))}
    details = {"Labels": [(by, said, found.notes.get(by, "")) for by, said in found.labels.items()]}
    for title, calls in (("Baseline", baseline), ("Judge", found.calls)):
        if calls or title == "Judge":
            summary[title] = _tally(Counter(map(_verdict, calls)))
            details[title] = list(_calls(calls))
    compared = ("Baseline", "Judge") if baseline else ()
    return ListedCase(found.id, found.case, summary, facets, details, compared=compared)


def _calls(calls: Iterable[JudgeCall]) -> Iterator[tuple[str, str, str]]:
    for order, same in groupby(calls, lambda call: call.order):
        for number, call in enumerate(same, 1):
            score = "" if call.score is None else f" ({call.score:.2f})"
            first = f", {order[:1]} first" if order else ""
            yield f"call {number}{first}", _verdict(call) + score, call.reason


def jitter_map(result: Calibration, flakiest: Iterable[Finding]) -> Chart:
    """The flakiest cases by their calls. A pair has a row for each order in which it flips."""
    scale = result.scale
    names, words = [], []
    for found in flakiest:
        for order in dict.fromkeys(call.order for call in found.calls):
            said = [call.label for call in found.calls if call.order == order]
            if len(set(said) - {None}) > 1:
                names.append(f"{found.id} ({order})" if order else found.id)
                words.append([label or "×" for label in said[:_MOST_REPEATS]])
    names, words = names[:MOST_MAPPED], words[:MOST_MAPPED]
    shades = np.full((len(words), max(map(len, words))), np.nan)
    for row, labels in zip(shades, words, strict=True):
        values = np.array([scale.value(label) for label in labels], np.float64)
        row[: len(labels)] = (values - scale.low) / (scale.high - scale.low)
    columns = [str(at + 1) for at in range(shades.shape[1])]
    return charts.grid("jitter", names, columns, shades, words, "call")


def _verdict(call: JudgeCall) -> str:
    return call.label or f"({call.error})"


def _tally(counted: Counter[str]) -> str:
    if 0 < counted.total() <= 6 and all(label[-1:].isdigit() for label in counted):
        return ", ".join(counted.elements())  # a number times a number would read as a sum
    common = dict(counted.most_common(6))
    said = zip(distinct(list(common), 60), common.values(), strict=True)
    return ", ".join(f"{label} x{n}" if n > 1 else label for label, n in said) or "none"


def case_rows(result: Calibration) -> Iterator[Json]:
    """A frame's row for each case."""
    ids = list(dict.fromkeys([*result.reference.ids, *result.verdicts.case.counts()]))
    ids = [case for case in ids if case not in result.reference.split.hidden]
    wrong = set(result.disagreement_ids)
    unstable = set(result.jitter.unstable_ids if result.jitter else ())
    for found in result.findings(ids):
        settled = [said for name, said in found.labels.items() if name.casefold() in ADJUDICATORS]
        verdicts = [call.label for call in found.calls if call.label is not None]
        scores = [call.score for call in found.calls if call.score is not None]
        mean = fmean(scores) if scores else None
        yield {
            "case_id": found.id,
            "label": _commonest(settled or found.labels.values()),
            "verdict": _commonest(verdicts),
            **({} if result.verdicts.score is None else {"score": mean}),
            "disagrees": found.id in wrong,
            "unstable": found.id in unstable,
            "labels": list(found.labels.values()),
            "notes": list(found.notes.values()),
            "verdicts": [call.label for call in found.calls],
            "reasons": [call.reason for call in found.calls],
            **(found.case.content() if found.case else {}),
        }


def _commonest(labels: Iterable[str]) -> str | None:
    """None where there is a tie, or nothing."""
    modes = multimode(labels)
    return modes[0] if len(modes) == 1 else None

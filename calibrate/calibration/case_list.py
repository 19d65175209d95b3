"""The cases that a judge gets wrong or cannot make up its mind on."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, groupby, islice, zip_longest

import numpy as np

from calibrate.calibration.findings import Finding, JudgeCall
from calibrate.calibration.result import Calibration
from calibrate.gating.change import Change
from calibrate.render import charts
from calibrate.render.view import Chart, Entry, Listing

MOST_MAPPED = 12
_MOST_REPEATS = 10


def problem_cases(
    result: Calibration, change: Change | None = None, partial: bool = False
) -> Listing:
    """The cases worth reading, the worst first. A `partial` run lacks verdicts by design."""
    failed = result.verdicts.case.take(~result.verdicts.valid).counts()
    unanswered = () if partial else compress(result.human_labels.ids, result.calls.counts == 0)
    kinds = {
        "Got worse": change.worse if change else [],
        "Disagreement": result.disagreement_ids,
        "Unstable": result.jitter.unstable_ids if result.jitter else [],
        "No verdict": list(dict.fromkeys([*failed, *unanswered])),
        "Got better": change.better if change else [],
    }
    tags: dict[str, list[str]] = {}
    for kind, ids in kinds.items():
        for case in ids:
            tags.setdefault(case, []).append(kind)

    def entries(most: int) -> Iterator[Entry]:
        ids = list(islice(tags, most))
        before = change.before.findings(ids) if change else []
        for found, earlier in zip_longest(result.findings(ids), before):
            yield _entry(found, tags[found.id], earlier.calls if earlier else [])

    return Listing("Cases to read", len(tags), entries)


def _entry(found: Finding, kinds: Sequence[str], baseline: Sequence[JudgeCall]) -> Entry:
    labels, verdicts = Counter(found.labels.values()), Counter(map(_verdict, found.calls))
    return Entry(
        found.id,
        found.case,
        {"Labels": _tally(labels), "Judge": _tally(verdicts)},
        {"Kind": kinds, "Label": list(labels), "Verdict": list(verdicts)},
        {
            "Labels": [(name, label, "") for name, label in found.labels.items()],
            "Judge": list(_calls(found.calls)),
            "Baseline": list(_calls(baseline)),
        },
    )


def _calls(calls: Iterable[JudgeCall]) -> Iterator[tuple[str, str, str]]:
    for order, same in groupby(calls, lambda call: call.order):
        for number, call in enumerate(same, 1):
            score = "" if call.score is None else f" ({call.score:.2f})"
            first = f", {order[:1]} first" * bool(order)
            yield f"call {number}{first}", _verdict(call) + score, call.reason


def jitter_map(result: Calibration, flakiest: Iterable[Finding]) -> Chart:
    """The flakiest cases by their calls. A pair has a row for each order in which it flips."""
    scale = result.scale
    names, words = [], []
    for found in flakiest:
        for order in dict.fromkeys(call.order for call in found.calls):
            said = [call.label for call in found.calls if call.order == order]
            if len(set(said) - {None}) > 1:
                names.append(f"{found.id[:16]} ({order})" if order else found.id)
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
    return ", ".join(label + f" ×{n}" * (n > 1) for label, n in counted.most_common(4)) or "none"

"""The cases that a judge gets wrong or cannot make up its mind on."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress

import numpy as np

from calibrate.calibration.findings import Call, Finding
from calibrate.calibration.result import Calibration
from calibrate.report import charts
from calibrate.report.view import Chart, Entry, Listing

MOST_MAPPED = 12
_MOST_REPEATS = 15


def troubled(result: Calibration, first: Mapping[str, Sequence[str]] | None = None) -> Listing:
    """Disagreements, unstable cases and failed calls, after the ids of each kind in `first`."""
    failed = result.verdicts.case.take(~result.verdicts.valid).counts()
    unanswered = compress(result.reference.ids, result.calls.counts == 0)
    kinds = {
        **(first or {}),
        "Disagreement": [found.id for found in result.disagreements],
        "Unstable": [found.id for found in result.jitter.unstable] if result.jitter else [],
        "No verdict": list(dict.fromkeys([*failed, *unanswered])),
    }
    tags: dict[str, list[str]] = {}
    for kind, ids in kinds.items():
        for case in ids:
            tags.setdefault(case, []).append(kind)

    def entries(most: int) -> Iterator[Entry]:
        for found in result.findings(list(tags)[:most]):
            yield entry(found, tags[found.id])

    return Listing("Cases to read", len(tags), entries)


def entry(found: Finding, kinds: Sequence[str]) -> Entry:
    labels, verdicts = Counter(found.labels.values()), Counter(map(_verdict, found.calls))
    repeats: Counter[str] = Counter()
    calls = []
    for call in found.calls:
        repeats[call.order] += 1
        who = f"call {repeats[call.order]}" + f", {call.order[:1]} first" * bool(call.order)
        score = "" if call.score is None else f" ({call.score:.2f})"
        calls.append((who, _verdict(call) + score, call.reason))
    return Entry(
        found.id,
        found.case,
        {"Labels": _tally(labels), "Judge": _tally(verdicts)},
        {"Kind": kinds, "Label": list(labels), "Verdict": list(verdicts)},
        {"Labels": [(name, label, "") for name, label in found.labels.items()], "Judge": calls},
    )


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


def _verdict(call: Call) -> str:
    return call.label or f"({call.error})"


def _tally(counted: Counter[str]) -> str:
    if 0 < counted.total() <= 6 and all(label[-1:].isdigit() for label in counted):
        return ", ".join(counted.elements())  # a number times a number would read as a sum
    return ", ".join(label + f" ×{n}" * (n > 1) for label, n in counted.most_common(4)) or "none"

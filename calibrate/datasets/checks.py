"""Checks that find problems in a set of cases and their labels, near-duplicates among them."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from calibrate.core.case import Case
from calibrate.core.ratings import Ratings
from calibrate.data.cases import LAYERS, Entry, blocks, layer_of
from calibrate.data.sheet import Sheet
from calibrate.data.writing import as_record
from calibrate.datasets.personal import Scrubber

FEWEST_RARE = 20

REMEDIES = {
    "duplicate_id": "Give each case an id of its own.",
    "duplicate_input": "Delete one, or give cases that belong together one metadata.group.",
    "near_duplicate": "Keep one, or give cases that belong together one metadata.group.",
    "personal_data": "Replace it, or list what is public under [dataset] allow in calibrate.toml.",
    "deleted_regression": "Restore it, or add its id and a reason to removed.csv in the dataset.",
    "stale_label": "Label it again. If the label stands, put the hash in its case_hash column.",
    "unknown_label_id": "Restore the case, or delete its labels.",
    "rare_class": "Label more cases of the rarer kind: calibrate sample finds them.",
    "missing_expected_output": "Write what a good answer would be.",
    "missing_layer": f"Move it under {', '.join(LAYERS)}, or set metadata.layer.",
    "missing_source": "Say in metadata.source where it came from.",
    "missing_reviewer": "Once someone has checked it, name them in metadata.reviewer.",
}
"""Every rule, the gravest first, with what to do about it."""

_NOT_TEXT = ("reviewer", "annotator")  # a colleague's address is provenance, not a leak
_ANSWERED = ("actual_output", "alternative_output", "context", "retrieval_context", "turns")

NEAR = 0.7
"""The Jaccard index from which two texts are near-duplicates."""

_BANDS, _ROWS = 24, 4  # proposes a pair at NEAR with probability 1 - (1 - 0.7**4)**24 = 0.998
_MOST_RUNS = 256
_MARKS = re.compile(r"[\W_]+")


@dataclass(frozen=True, slots=True)
class Problem:
    """One finding. A blocking one fails the lint; any other is a warning."""

    rule: str
    blocking: bool
    file: str
    row: int | None
    id: str | None
    message: str

    @classmethod
    def at(cls, entry: Entry, rule: str, message: str, blocking: bool = False) -> "Problem":
        return cls(rule, blocking, entry.source, entry.row, entry.case.id, message)


def duplicates(entries: Sequence[Entry], answers_expected: bool) -> Iterator[Problem]:
    """Repeated ids and inputs. A judge's cases may well hold several answers to one input."""
    ids: dict[str, Entry] = {}
    inputs: dict[str, Entry] = {}
    wholes: dict[tuple[str, str], Entry] = {}
    for entry in entries:
        if (first := ids.setdefault(entry.case.id, entry)) is not entry:
            yield Problem.at(entry, "duplicate_id", f"has the id of {_named(first)}", True)
        text = asked(entry.case)
        if not text or (first := inputs.setdefault(text, entry)) is entry:
            continue
        wholes.setdefault((text, first.case.hash(_ANSWERED)), first)
        twin = wholes.setdefault((text, entry.case.hash(_ANSWERED)), entry)
        if twin is not entry:
            deliberate = _grouped(entry, twin)
            yield Problem.at(entry, "duplicate_input", f"repeats {_named(twin)}", not deliberate)
        elif not (answers_expected or _grouped(entry, first)):
            yield Problem.at(entry, "duplicate_input", f"has the input of {_named(first)}")
    distinct = list(inputs.values())
    for at, earlier, overlap in near_duplicates(list(inputs)):
        if not _grouped(distinct[at], distinct[earlier]):
            said = f"has an input {overlap:.0%} like that of {_named(distinct[earlier])}"
            yield Problem.at(distinct[at], "near_duplicate", said)


def personal_data(entry: Entry, scrubber: Scrubber) -> Iterator[Problem]:
    """It is named by kind and field, and never quoted, since a CI log may be public."""
    record = as_record(entry.case)
    for key in _NOT_TEXT:
        record.get("metadata", {}).pop(key, None)
    if found := dict.fromkeys(scrubber.scrub(record)[1]):
        said = ", ".join(f"{kind.replace('_', ' ')} in {field}" for field, kind in found)
        yield Problem.at(entry, "personal_data", said, True)


def provenance(entry: Entry) -> Iterator[Problem]:
    case, metadata = entry.case, entry.case.metadata
    if not ((case.expected_output or "").strip() or case.expected_tools):
        yield Problem.at(entry, "missing_expected_output", "has no expected output")
    if (layer := layer_of(case)) not in LAYERS:
        said = f"has the unknown layer {layer!r}" if layer else "has no layer"
        yield Problem.at(entry, "missing_layer", said)
    if not (metadata.get("source") or metadata.get("source_file")):
        yield Problem.at(entry, "missing_source", "has no source")
    if not (metadata.get("reviewer") or metadata.get("reviewed_by")):
        said = "is unreviewed" if metadata.get("reviewed") is False else "has no reviewer"
        yield Problem.at(entry, "missing_reviewer", said)


def deleted_regressions(
    before: Sequence[Entry], now: Mapping[str, Case], reasons: Mapping[str, str], ref: str
) -> Iterator[Problem]:
    """To move a case to production, where it no longer blocks, is to delete it."""
    for entry in before:
        case = now.get(entry.case.id)
        kept = case is not None and blocks(case)
        if layer_of(entry.case) == "regression" and not (kept or reasons.get(entry.case.id)):
            how = "deleted" if case is None else "moved to production"
            said = f"was {how} since {ref}, with no reason given"
            yield Problem.at(entry, "deleted_regression", said, True)


def stale_labels(
    sheet: Sheet, cases: Mapping[str, Case], suspects: Mapping[str, tuple[str, bool]]
) -> Iterator[Problem]:
    """A label's `case_hash` decides. Without one, `suspects` gives (why, whether it is sure)."""
    told = set()
    hashed = ~sheet.case_hash.equals("") | sheet.case.where(suspects.__contains__)
    for at in np.flatnonzero(hashed & ~sheet.label.equals("")).tolist():
        if (case := cases.get(sheet.case[at])) is None or case.id in told:
            continue
        if sheet.case_hash[at] == (now := case.hash()):
            continue
        why, sure = ("it was labelled", True) if sheet.case_hash[at] else suspects[case.id]
        told.add(case.id)
        said = f"has changed since {why}; its hash is now {now}"
        yield Problem("stale_label", sure, sheet.source, int(sheet.row[at]), case.id, said)


def unknown_ids(sheet: Sheet, cases: Mapping[str, Case]) -> Iterator[Problem]:
    codes, rows = np.unique(sheet.case.codes, return_index=True)
    for code, row in zip(codes.tolist(), sheet.row[rows].tolist(), strict=True):
        if (case_id := sheet.case.values[code]) not in cases:
            said = "is labelled, but is no case"
            yield Problem("unknown_label_id", False, sheet.source, row, case_id, said)


def rare_class(labels: Ratings, source: str, criterion: str) -> Iterator[Problem]:
    """Each case counts once, shared among its annotators' labels."""
    labels, scale = labels.take(labels.valid), labels.scale
    share = 1 / np.bincount(labels.case.codes)[labels.case.codes]
    level = np.floor(labels.value + 0.5 - scale.low).astype(np.intp)
    sizes = np.bincount(level, share, len(scale.levels))
    if scale.kind in ("binary", "nominal") and len(sizes) > 1:
        rare, which = sizes.min(), f"are labelled {scale.levels[sizes.argmin()]!r}"
    else:  # some levels, and ties, are rare by nature
        rare = sizes.sum() - sizes.max()
        which = f"have a label other than {scale.levels[sizes.argmax()]!r}"
    if rare < FEWEST_RARE - 1e-9:
        on = f" on {criterion}" if criterion else ""
        found = f"{rare:.3g} of {sizes.sum():,.0f} cases {which}{on}"
        said = f"{found}; kappa needs about {FEWEST_RARE}"
        yield Problem("rare_class", False, source, None, None, said)


def _grouped(one: Entry, other: Entry) -> bool:
    group = one.case.metadata.get("group")
    return group not in (None, "") and group == other.case.metadata.get("group")


def _named(entry: Entry) -> str:
    return f"{entry.case.id} ({entry.source}:{entry.row})"


def asked(case: Case) -> str:
    """What a case asks, without differences of letter case, character width or spacing."""
    turns = (turn.content for turn in case.turns or () if turn.role == "user")
    text = case.input or "\n".join(turns)
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def near_duplicates(texts: Sequence[str]) -> Iterator[tuple[int, int, float]]:
    """(a text's place, that of an earlier one that it resembles, their overlap), in order.

    A text is its set of 4-byte runs of UTF-8. That is about one English word or two Chinese
    characters, so no script needs word breaks. MinHash with banding proposes one earlier text for
    each (Leskovec, Rajaraman and Ullman, Mining of Massive Datasets, section 3.4), and the overlap
    of the two sets decides.
    """
    runs = list(map(_runs, texts))
    rng = np.random.default_rng(0)
    times, plus = rng.integers(2**32, size=(2, _BANDS * _ROWS), dtype=np.uint32) | np.uint32(1)
    signs = np.empty((len(texts), _BANDS * _ROWS), np.uint32)
    for at, some in enumerate(runs):
        (some[:, None] * times + plus).min(axis=0, out=signs[at])
    best, agree = np.zeros(len(texts), np.intp), np.zeros(len(texts), np.intp)
    for band in np.split(signs, _BANDS, axis=1):
        bucket = band @ rng.integers(2**63, size=_ROWS, dtype=np.uint64)
        order = np.argsort(bucket, kind="stable")
        same = bucket[order[1:]] == bucket[order[:-1]]
        earlier, later = order[:-1][same], order[1:][same]
        votes = (signs[earlier] == signs[later]).sum(axis=1)
        better = votes > agree[later]
        best[later[better]], agree[later[better]] = earlier[better], votes[better]
    for at in np.flatnonzero(agree).tolist():
        one, other = runs[at], runs[best[at]]
        both = len(np.intersect1d(one, other, assume_unique=True))
        if (overlap := both / (len(one) + len(other) - both)) >= NEAR:
            yield at, int(best[at]), overlap


def _runs(text: str) -> NDArray[np.uint32]:
    """A text's hashed runs. Of a long text's, the lowest are a sample that its twin shares."""
    data = (_MARKS.sub(" ", text).strip() or text).encode(errors="replace").ljust(4)
    runs = np.ndarray(len(data) - 3, "<u4", data, strides=(1,)) * np.uint32(0x9E3779B1)
    runs ^= runs >> 15
    runs.sort()
    kept: NDArray[np.uint32] = runs[np.append(True, runs[1:] != runs[:-1])][:_MOST_RUNS].copy()
    return kept

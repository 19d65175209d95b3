"""Texts that are nearly the same, found without comparing every pair.

A text is its set of 4-byte runs of UTF-8. That is about one English word or two Chinese
characters, so no script needs word breaks. MinHash with banding proposes one earlier text for
each (Leskovec, Rajaraman and Ullman, Mining of Massive Datasets, section 3.4), and the overlap
of the two sets decides.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from calibrate.core.case import Case

NEAR = 0.7
"""The Jaccard index from which two texts are near-duplicates."""

_BANDS, _ROWS = 24, 4  # proposes a pair at NEAR with probability 1 - (1 - 0.7**4)**24 = 0.998
_MOST_RUNS = 256
_MARKS = re.compile(r"[\W_]+")


def asked(case: Case) -> str:
    """What a case asks, without differences of letter case, character width or spacing."""
    turns = (turn.content for turn in case.turns or () if turn.role == "user")
    text = case.input or "\n".join(turns)
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def near_duplicates(texts: Sequence[str]) -> Iterator[tuple[int, int, float]]:
    """(a text's place, that of an earlier one that it resembles, their overlap), in order."""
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

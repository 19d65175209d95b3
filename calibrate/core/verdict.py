"""Verdicts and notes as data, and the default limits that every feature shares."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Self

MIN_KAPPA = 0.6
MAX_DROP = 0.05
RULE_OUT = 0.2
MAX_RECALL_DROP = 0.1
MAX_ERROR_SHARE = 0.05


class Verdict(StrEnum):
    """The outcome of a gate or an evaluation. Each equals its text, such as `"pass"`."""

    PASS = "pass"
    INCONCLUSIVE = "inconclusive"
    FAIL = "fail"

    @classmethod
    def worst(cls, verdicts: Iterable["Verdict"]) -> "Verdict":
        return max(verdicts, key=list(cls).index, default=cls.PASS)

    def __repr__(self) -> str:
        return repr(self.value)


class Note(str):
    """A sentence for the reader, with a `code` by which a program can tell what kind it is."""

    code: str

    def __new__(cls, code: str, text: str) -> Self:
        note = super().__new__(cls, text)
        note.code = code
        return note

    def __getnewargs__(self) -> tuple[str, str]:  # type: ignore[override]
        return self.code, str(self)


def error_doubts(errors: int, total: int, noun: str) -> list[str]:
    """The reason to be inconclusive, if too many calls or measurements ended in errors."""
    if errors <= MAX_ERROR_SHARE * total:
        return []
    return [f"{errors:,} of {total:,} {noun} ended in errors, which is over {MAX_ERROR_SHARE:.0%}."]

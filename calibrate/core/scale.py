"""Scales: which labels exist, and the number that stands for each."""

import math
import re
import unicodedata
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from calibrate.core.errors import InputError, listing

Kind = Literal["binary", "nominal", "ordinal", "pairwise"]

MAX_LEVELS = 201

# (against, for). An answer is only as good as the question makes it; a grade is good or bad.
ANSWERS = (
    ("no", "yes"),
    ("false", "true"),
    ("0", "1"),
    ("n", "y"),
    ("reject", "accept"),
    ("rejected", "accepted"),
    ("falsch", "wahr"),  # this and the next two: booleans as localised spreadsheets save them
    ("faux", "vrai"),
    ("falso", "verdadero"),
)
GRADES = (
    ("fail", "pass"),
    ("failed", "passed"),
    ("incorrect", "correct"),
    ("wrong", "right"),
    ("bad", "good"),
)
BINARY_WORDS = frozenset(word for pair in ANSWERS + GRADES for word in pair)
PAIRWISE_LEVELS = ("a", "b", "tie")

_RANGE = re.compile(r"(-?\d+)\s*(?:-|–|\.\.|to)\s*(-?\d+)")


def number(text: str) -> float | None:
    """The finite number that `text` spells, with a decimal point or comma."""
    text = text if text.isascii() else unicodedata.normalize("NFKC", text)
    try:
        found = float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None
    return found if math.isfinite(found) and "_" not in text else None


def canonical(label: object) -> str:
    """One spelling for all the ways to write a label: `1`, `1.0` and ` 1`; `Pass ` and `pass`."""
    text = " ".join(unicodedata.normalize("NFKC", str(label)).casefold().split())
    found = number(text)
    return text if found is None else f"{found + 0.0:.15g}"


@dataclass(frozen=True)
class Scale:
    """The labels that an annotator or a judge may give, and the number that stands for each.

    Level `i` has the value `low + i`. So a binary scale has 0 for the bad label and 1 for the good
    one, and `1-5` has the numbers themselves. `Scale.parse` is the usual way to make one.

    Args:
        kind: `binary`, `nominal` (unordered classes), `ordinal` or `pairwise`.
        levels: The labels, in the order of their values.
        low: The value of the first level.
        pass_label: The good label. On an ordinal scale it names the better end.

    Raises:
        InputError: Two labels are the same, there are more than 201, or `pass_label` does not fit
            the scale.

    Example:
        >>> Scale.parse("binary").value("TRUE")
        1.0
        >>> Scale.parse("1-5").score(4)
        0.75
    """

    kind: Kind
    levels: tuple[str, ...]
    low: int = 0
    pass_label: str | None = None

    def __post_init__(self) -> None:
        if len({canonical(level) for level in self.levels} - {""}) < len(self.levels):
            raise InputError(f"a scale's labels must differ: got {listing(self.levels)}.")
        _check_size(len(self.levels))
        if self.pass_label is None:
            return
        good = self.value(self.pass_label)
        if good is None:
            raise InputError(f"pass_label {self.pass_label!r} is not on the scale {self}.")
        if self.kind == "ordinal" and good not in (self.low, self.high):
            raise InputError(f"on the scale {self}, pass_label names the better end.")

    @classmethod
    def parse(cls, spec: "str | Scale", pass_label: str | None = None) -> "Scale":
        """Read `binary`, `pairwise`, a range `1-5`, an order `low<high`, or classes `a,b,c`."""
        if isinstance(spec, Scale):
            return spec if pass_label is None else replace(spec, pass_label=pass_label)
        text = spec.strip() if isinstance(spec, str) else ""
        if text.casefold() == "binary":
            return cls.binary(pass_label)
        if text.casefold() == "pairwise":
            return cls("pairwise", PAIRWISE_LEVELS, pass_label=pass_label)
        if (ends := _RANGE.fullmatch(text)) and int(ends[1]) < int(ends[2]):
            return cls.between(int(ends[1]), int(ends[2]), pass_label)
        if "<" in text:
            return cls("ordinal", tuple(map(str.strip, text.split("<"))), pass_label=pass_label)
        if "," in text:
            return cls("nominal", tuple(map(str.strip, text.split(","))), pass_label=pass_label)
        raise InputError(
            f"cannot read the scale {spec!r}. Write binary, pairwise, a range such as 1-5, "
            "an order such as low<medium<high, or classes such as spam,ham,other."
        )

    @classmethod
    def binary(cls, pass_label: str | None = None, fail_label: str = "fail") -> "Scale":
        """Pass or fail. With `pass_label="no"`, no, false and 0 are the good answers."""
        good = canonical("pass" if pass_label is None else pass_label)
        if any(good == bad for bad, _ in GRADES):
            raise InputError(f"pass_label names the good label, so it cannot be {pass_label!r}.")
        for pair in ANSWERS + GRADES:
            if good in pair:
                return cls("binary", (pair[1 - pair.index(good)], good), pass_label=pass_label)
        return cls("binary", (fail_label, str(pass_label)), pass_label=pass_label)

    @classmethod
    def between(cls, low: int, high: int, pass_label: str | None = None) -> "Scale":
        """The ordinal scale of the whole numbers from `low` to `high`."""
        _check_size(high - low + 1)
        return cls("ordinal", tuple(map(str, range(low, high + 1))), low, pass_label)

    @property
    def high(self) -> int:
        return self.low + len(self.levels) - 1

    @cached_property
    def numeric(self) -> bool:
        """Whether the labels are the numbers themselves, so that one between two is valid."""
        whole = tuple(map(str, range(self.low, self.high + 1)))
        return self.kind == "ordinal" and self.levels == whole

    @property
    def inverted(self) -> bool:
        """Whether "no" is the good answer."""
        return self.kind == "binary" and self.spellings["no"] == 1

    @cached_property
    def spellings(self) -> dict[str, float]:
        """Every word that names a level, in canonical form, with its value."""
        own = {canonical(level): float(self.low + i) for i, level in enumerate(self.levels)}
        if self.kind == "pairwise" or self.numeric:
            return own
        synonyms: dict[str, float] = {}
        if self.kind == "binary":
            flip = any(own.get(no) == 1 for no, _ in ANSWERS)
            synonyms |= {pair[i]: float(i ^ flip) for pair in ANSWERS for i in (0, 1)}
            synonyms |= {pair[i]: float(i) for pair in GRADES for i in (0, 1)}
        return synonyms | own

    def value(self, label: object) -> float | None:
        """The value of a label, or None where it is not on this scale."""
        if not self.numeric:
            return self.spellings.get(canonical(label))
        found = number(str(label))
        return found if found is not None and self.low <= found <= self.high else None

    def label(self, value: float) -> str:
        """The label for a value."""
        return f"{value:.15g}" if self.numeric else self.levels[math.floor(value + 0.5) - self.low]

    def score(self, value: float) -> float:
        """A value as a score in [0, 1], higher being better.

        Of named classes, the `pass_label` (by default the first) scores 1. Of a pair, `a` does.
        """
        if self.kind == "binary":
            return value
        good = None if self.pass_label is None else self.value(self.pass_label)
        if self.kind == "ordinal":
            share = (value - self.low) / (self.high - self.low)
            return 1 - share if good == self.low else share
        if self.kind == "pairwise" and value == PAIRWISE_LEVELS.index("tie"):
            return 0.5
        return float(value == (good or 0))

    def widened(self, other: "Scale") -> "Scale":
        """This scale, with any named classes that only `other` has put after its own."""
        extra = tuple(level for level in other.levels if self.value(level) is None)
        if not extra or other.kind != "nominal" or self.kind == "ordinal":
            return self
        return replace(self, kind="nominal", levels=self.levels + extra)

    def __str__(self) -> str:
        if self.kind in ("binary", "pairwise"):
            return self.kind
        if self.numeric:
            return f"{self.low}-{self.high}"
        return ("<" if self.kind == "ordinal" else ",").join(self.levels)


def _check_size(levels: int) -> None:
    if levels > MAX_LEVELS:
        raise InputError(f"a scale has at most {MAX_LEVELS} levels; this one has {levels:,}.")

"""The error for columns that could be read in more than one way, with each way to read them."""

import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

from calibrate.core.errors import InputError
from calibrate.core.inputs import ColumnNames, names_for

T = TypeVar("T")
UNKNOWN = "NAME"
_MOST_CHOICES, _MOST_QUESTIONS, _TRYING_SECONDS = 4, 4, 5


class Choice(NamedTuple):
    """One way to read a table: when it is the right one, and the (part, column) pairs for it."""

    condition: str
    columns: tuple[tuple[str, str], ...]

    @property
    def complete(self) -> bool:
        return all(name != UNKNOWN for _, name in self.columns)

    def added_to(self, given: ColumnNames) -> dict[str, list[str]]:
        merged = {part: names_for(given, part) for part in given}
        for part, name in self.columns:
            merged.setdefault(part, []).append(name)
        return merged


def as_keyword(choice: Choice) -> str:
    return f"columns={json.dumps(choice.added_to({}), ensure_ascii=False)}"


class ColumnError(InputError):
    """Nothing says which column plays `part`. `candidates` has a few values of each that might."""

    def __init__(
        self,
        question: str,
        part: str = "",
        candidates: Mapping[str, str] | None = None,
        choices: Sequence[Choice] = (),
    ) -> None:
        super().__init__(question)
        self.question, self.part, self.candidates = question, part, candidates or {}
        self.choices = list(choices[: 2 * _MOST_CHOICES])  # some may fail when they are tried

    @property
    def open_choice(self) -> Choice:
        return Choice("", ((self.part, UNKNOWN),))

    @property
    def heading(self) -> str:
        width = max(map(len, self.candidates), default=0)
        lines = (f"  {name:{width}}  {values}" for name, values in self.candidates.items())
        return "\n".join([self.question, *lines])

    def text(self, spell: Callable[[Choice], str]) -> str:
        """The whole message, in which `spell` writes what to run or to set for a choice."""
        lines = [self.heading]
        for choice in self.choices[:_MOST_CHOICES]:
            lines += [f"If {choice.condition}:", f"  {spell(choice)}"]
        lines += ["Otherwise, name it:" if self.choices else "Name it:"]
        return "\n".join([*lines, f"  {spell(self.open_choice)}"])

    def __str__(self) -> str:
        return self.text(as_keyword)


def completing(read: Callable[[ColumnNames], T], columns: ColumnNames) -> T:
    """`read(columns)`. If it asks for a column, each choice is made to answer all that it would."""
    try:
        return read(columns)
    except ColumnError as error:
        until = time.process_time() + _TRYING_SECONDS
        found = (done for one in error.choices for done in _completed(read, columns, one, until))
        error.choices = [one for _, one in zip(range(_MOST_CHOICES), found, strict=False)]
        raise


def _completed(
    read: Callable[[ColumnNames], object],
    given: ColumnNames,
    choice: Choice,
    until: float,
    asked: int = 1,
) -> Iterator[Choice]:
    """The choice with the answers to any later question, unless it leads to some other error."""
    try:
        if choice.complete and asked < _MOST_QUESTIONS and time.process_time() < until:
            read(choice.added_to(given))
    except ColumnError as error:
        for then in error.choices or [error.open_choice]:
            condition = ", and ".join(filter(None, [choice.condition, then.condition]))
            both = Choice(condition, choice.columns + then.columns)
            yield from _completed(read, given, both, until, asked + 1)
    except InputError:
        return
    else:
        yield choice

"""A list that moves to a temporary file once it is long."""

import pickle
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any, TypeVar

from calibrate.core.errors import CalibrateError

T = TypeVar("T")

IN_MEMORY = 50_000
_PAGE = 200


class SpillList(Sequence[T]):
    """Items can only be appended, and one that is read back is a copy."""

    def __init__(self, items: Iterable[T] = ()) -> None:
        self._last: list[T] = []
        self._starts: list[int] = []
        self._file: IO[bytes] | None = None
        self._opened: tuple[int, list[T]] = (-1, [])
        self._seeking = threading.Lock()
        for item in items:
            self.append(item)

    def append(self, item: T) -> None:
        self._last.append(item)
        if len(self._last) > (_PAGE if self._starts else IN_MEMORY):
            try:
                self._write()
            except OSError as error:
                raise CalibrateError(
                    f"cannot write in {tempfile.gettempdir()}: {error.strerror}. Free some space "
                    "there, or name another folder in TMPDIR."
                ) from None

    def settled(self) -> Sequence[T]:
        """The items as a plain list, if none has gone to the file."""
        return self if self._starts else self._last

    def __len__(self) -> int:
        return len(self._starts) * _PAGE + len(self._last)

    def __iter__(self) -> Iterator[T]:
        for number in range(len(self._starts)):
            yield from self._page(number)
        yield from self._last

    def __getitem__(self, at: Any) -> Any:
        if isinstance(place := range(len(self))[at], range):
            return [self[one] for one in place]
        if place >= (shelved := len(self._starts) * _PAGE):
            return self._last[place - shelved]
        return self._page(place // _PAGE)[place % _PAGE]

    def _write(self) -> None:
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        whole = len(self._last) // _PAGE * _PAGE
        with self._seeking:
            for first in range(0, whole, _PAGE):
                self._starts.append(self._file.seek(0, 2))
                pickle.dump(self._last[first : first + _PAGE], self._file)
            self._file.flush()
        del self._last[:whole]

    def _page(self, number: int) -> list[T]:
        with self._seeking:
            if self._file is not None and self._opened[0] != number:
                self._file.seek(self._starts[number])
                self._opened = number, pickle.load(self._file)
            return self._opened[1]

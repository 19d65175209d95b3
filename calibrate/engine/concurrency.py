"""Limits how many requests an endpoint is sent at once, and how fast."""

import asyncio
import math
import os
from collections.abc import Callable
from typing import NamedTuple

from calibrate.engine.rate import RateLimiter

DEFAULT_CONCURRENCY = 32
PROBES = 4
_FIRST_WINDOW = 64
_WIDEST_WINDOW = 400
_GROWTH = 3


class Ticket(NamedTuple):
    sent_at: float
    number: int


class ConcurrencyLimiter:
    """The limits that all models on one route share.

    With a `timeout` and no `concurrency`, the window widens while replies come well within the
    timeout. A server that queues requests then never holds more than it can answer in time.
    """

    def __init__(
        self, concurrency: int | None, most: int | None, timeout: float | None, gap: float
    ) -> None:
        adapts = concurrency is None and timeout is not None
        widest = concurrency or (_widest() if adapts else DEFAULT_CONCURRENCY)
        self._widest = min(widest, most or widest)
        self.window = self._first = min(_FIRST_WINDOW, self._widest) if adapts else self._widest
        self.pace = RateLimiter(gap)
        self.in_flight = 0
        self.answered = asyncio.Event()
        """Until it is set only `PROBES` requests go, so a bad key costs that many and no more."""
        self.probes = asyncio.Semaphore(PROBES)
        self._timeout = timeout or math.inf
        self._narrowed_at = 0.0
        self._turn = asyncio.Lock()
        self._freed = asyncio.Event()
        self._now = asyncio.get_running_loop().time

    async def enter(self, check: Callable[[], None]) -> Ticket:
        """Wait for a place. `check` raises if there is no point in waiting."""
        async with self._turn:
            # One request a turn of the loop, so that a rejection is seen before many more leave.
            await asyncio.sleep(0)
            check()
            while self.in_flight >= self.window:
                self._freed.clear()
                await self._freed.wait()
            while (wait := self.pace.next_at - self._now()) > 0:
                await asyncio.sleep(min(wait, 1.0))
                check()
            self.in_flight += 1
            return Ticket(now := self._now(), self.pace.sent(now))

    def leave(self) -> None:
        self.in_flight -= 1
        self._freed.set()

    def succeeded(self, ticket: Ticket) -> None:
        share = (self._now() - ticket.sent_at) / self._timeout
        if share < 1 / 6:
            self.window = min(self.window + _GROWTH, self._widest)
        elif share < 1 / 3 and self.window < self._first:
            self.window += 1

    def failed(self, ticket: Ticket, kind: str) -> None:
        if kind == "timeout" and ticket.sent_at > self._narrowed_at:
            self.window = max(self.window // 2, min(PROBES, self._widest))
            self._narrowed_at = self._now()
        elif kind == "rate_limit":
            self.pace.rejected(ticket.number, self._now())
            self.answered.set()  # the key is good, and the pace takes over


def _widest() -> int:
    """Each request holds a socket, and macOS allows a process only 256 open files by default."""
    files = os.sysconf("SC_OPEN_MAX") if hasattr(os, "sysconf") else -1
    return _WIDEST_WINDOW if files < 0 else min(_WIDEST_WINDOW, files // 2)

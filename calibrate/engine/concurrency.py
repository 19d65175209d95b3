"""Limits how many requests an endpoint is sent at once and how fast, and retries failed ones."""

import asyncio
import math
import os
import random
from collections.abc import Awaitable, Callable
from typing import NamedTuple, TypeVar

from calibrate.core.errors import TransientError

_SCATTERED = 0.45
"""The share of rejections that, short of a run of them, does not show a rate limit."""
_EVIDENCE = 3.2
_PERIOD_SECONDS = 1.0
_PERIOD_REQUESTS = 12
_FRUITLESS_PERIODS = 6
_LONGEST_PAUSE = 10.0
DEFAULT_CONCURRENCY = 32
PROBES = 4
_FIRST_WINDOW = 64
_WIDEST_WINDOW = 400
_GROWTH = 3


class RateLimiter:
    """Unlimited until requests are rejected in a run; then the rate that is getting through.

    A provider under load also rejects a share of requests however slowly they come. Slowing down
    does not help with those, so they are left to the retries.
    """

    def __init__(self, gap: float = 0.0) -> None:
        self.rate = math.inf
        self.next_at = -math.inf
        """When the next request may go."""
        self._gap = gap
        self._since = -math.inf
        self._sent = self._rejected = 0
        self._before = 0.0
        """The rate that got through in the period before this one."""
        self._evidence, self._scattered = 0.0, _SCATTERED
        self._clean = self._in_a_row = self._lossy_periods = 0
        self._number = self._last_rejected = self._last_cut = 0

    def sent(self, now: float) -> int:
        """Count a request, and give its number."""
        paced = self.rate < math.inf
        if now - self._since >= _PERIOD_SECONDS and self._sent >= _PERIOD_REQUESTS * paced:
            self._review(now)
        self.next_at = max(self.next_at + 1 / self.rate, now + 0.5 / self.rate, now + self._gap)
        self._sent += 1
        self._number += 1
        self._clean += 1
        # Gently near the limit just met, and ever faster while nothing objects.
        self.rate *= 1 + min(0.0001 * self._clean, 0.05)
        return self._number

    def rejected(self, number: int, now: float) -> None:
        passed = max(number - self._last_rejected - 1, 0)
        self._last_rejected = max(number, self._last_rejected)
        if number <= self._last_cut:  # it had left before we slowed down
            self.rate = max(self.rate - 0.9, 0.5 * self.rate, 10.0)
            return
        self._rejected += 1
        if self.rate == math.inf:
            self._evidence = max(self._evidence - passed * self._scattered, 0) + 1 - self._scattered
            if self._evidence < 1 and self._scattered < 0.7:  # one more that stood alone
                self._scattered += 0.01
            if self._evidence >= _EVIDENCE:
                self.rate = max(0.9 * max(self._sent - self._rejected, self._before), 10.0)
                self._before, self._last_cut, self._clean = self.rate, self._number, 100
                self._since, self._sent, self._rejected, self._evidence = now, 0, 0, 0.0
                self.next_at = now + 1 / self.rate
            return
        self._clean, self._in_a_row = 0, 1 if passed else self._in_a_row + 1
        if self._in_a_row > 1:  # a wall: knock on it less and less often
            pause = 1.6 ** min(self._in_a_row, 30) / min(self.rate, 50.0)
            self.next_at = max(self.next_at, now + min(pause, _LONGEST_PAUSE))

    def _review(self, now: float) -> None:
        through = max(self._sent - self._rejected, 0) / (now - self._since)
        if self.rate < math.inf:
            share = self._rejected / self._sent
            self._lossy_periods = self._lossy_periods + (share < 0.8) if share > 0.04 else 0
            if self._lossy_periods >= _FRUITLESS_PERIODS:
                self.rate, self._lossy_periods = math.inf, 0
                self._scattered = min(self._scattered + 0.2, 0.85)
            elif self._rejected and through:
                self.rate = min(self.rate, max(through, self._before))
        self._before = through or self._before
        self._since, self._sent, self._rejected = now, 0, 0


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
        self.parked = 0
        """How many jobs are waiting for a prompt to be cached, and so use no place."""
        self.answered = asyncio.Event()
        """Until it is set only `PROBES` requests go, so a bad key costs that many and no more."""
        self.probes = asyncio.Semaphore(PROBES)
        self._timeout = timeout or math.inf
        self._narrowed_at = 0.0
        self._turn = asyncio.Lock()
        self._behind = asyncio.Lock()
        self._freed = asyncio.Event()
        self._now = asyncio.get_running_loop().time

    async def enter(self, check: Callable[[], None], patient: bool = False) -> Ticket:
        """Wait for a place. `check` raises if there is no point in waiting.

        Only one `patient` request stands in the line at a time, so others overtake the rest.
        """
        if patient:
            async with self._behind:
                return await self.enter(check)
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


T = TypeVar("T")

FIRST_DELAY = 0.25
LONGEST_DELAY = 8.0
LONGEST_RETRY_AFTER = 60.0
QUIET_WAIT = 10.0
ATTEMPTS = 8
RATE_LIMITED_ATTEMPTS = 30

_random = random.Random()  # our own, so that the user's seeded sequence is left alone


async def retry(
    attempt: Callable[[int], Awaitable[T]],
    hopeless: Callable[[TransientError, int], bool] = lambda _, faults: faults >= ATTEMPTS,
    waiting: Callable[[TransientError], None] = lambda _: None,
) -> T:
    """Call `attempt` with the number of failures so far, until it succeeds or is `hopeless`.

    A 429 is no fault of the request's, so it has a larger allowance of its own. `waiting` is
    told the reason for any wait that is long enough to be noticed.
    """
    faults = limited = 0
    now = asyncio.get_running_loop().time
    started = now()
    while True:
        try:
            return await attempt(faults + limited)
        except TransientError as error:
            limited += error.kind == "rate_limit"
            faults += error.kind != "rate_limit"
            if hopeless(error, faults) or limited >= RATE_LIMITED_ATTEMPTS:
                raise
            asked = min(max(error.retry_after or 0.0, 0.0), LONGEST_RETRY_AFTER)
            backoff = min(LONGEST_DELAY, FIRST_DELAY * 2 ** (faults + limited - 1))
            pause = asked + backoff * _random.uniform(0.0 if asked else 0.5, 1.0)
            if now() + pause - started > QUIET_WAIT:
                waiting(error)
        await asyncio.sleep(pause)


def telling(note: Callable[[str], None], label: str) -> Callable[[TransientError], None]:
    """A `waiting` for `retry` that gives the reason, at most once a minute for each kind."""
    told: dict[str, float] = {}

    def waiting(error: TransientError) -> None:
        now = asyncio.get_running_loop().time()
        if now - told.get(error.kind, -math.inf) >= LONGEST_RETRY_AFTER:
            told[error.kind] = now
            reason = str(error) if label in str(error) else f"{label}: {error}"
            note(f"Waiting to try again. {reason}")

    return waiting


async def within(seconds: float | None, work: Awaitable[T]) -> T:
    try:
        async with asyncio.timeout(seconds):
            return await work
    except TimeoutError:
        waited = f" in {seconds:g} s" if seconds else ""
        raise TransientError("timeout", f"no answer{waited}") from None

"""Caps on requests and on cost."""

import asyncio
import math

from calibrate.core.ask import Request


class OutOfBudgetError(Exception):
    """A request was not sent. The message names the cap."""


class Budget:
    """A request in flight holds what it is expected to cost, so that many cannot overrun a cap."""

    def __init__(self, max_calls: int | None, max_cost: float | None) -> None:
        self.max_calls, self.max_cost = max_calls, max_cost
        self._calls = self._in_flight = 0
        self._spent = self._held = 0.0
        self._reached: str | None = None
        self._settled: asyncio.Event | None = None

    def check(self) -> None:
        """Raise `OutOfBudgetError` if a cap has been reached."""
        if self.max_calls is not None and self._calls >= self.max_calls:
            plural = "" if self.max_calls == 1 else "s"
            self._reached = self._reached or f"the cap of {self.max_calls:,} call{plural}"
        if self._reached is not None:
            raise OutOfBudgetError(self._reached)

    async def hold(self, expected: float, least: float) -> None:
        """Count a request. One that only `least` leaves room for goes when no other is out."""
        cap = math.inf if self.max_cost is None else self.max_cost
        while self._in_flight and self._spent + self._held + expected > cap:
            self._settled = self._settled or asyncio.Event()
            await self._settled.wait()
        if self._spent + least > cap:
            self._reached = self._reached or f"the cap of ${cap:,g}"
        self.check()
        self._calls += 1
        self._in_flight += 1
        self._held += expected

    def settle(self, expected: float, cost: float) -> None:
        self._in_flight -= 1
        self._held -= expected
        self._spent += cost
        if self._settled is not None:
            self._settled.set()
            self._settled = None


def prompt_tokens(request: Request) -> int:
    """A guess at a request's size: four bytes a token, with its schema and some framing."""
    parts = (request.text, request.hypothesis or "", str(request.schema or ""))
    return sum(len(part.encode(errors="replace")) for part in parts) // 4 + 8

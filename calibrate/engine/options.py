"""How a command may spend: its budget, and the way its requests travel."""

import asyncio
import math
import sys
from collections.abc import Callable, Coroutine, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

from calibrate.core.ask import Request
from calibrate.core.errors import InputError
from calibrate.metrics.base import Metric, reply_scope
from calibrate.models.base import JudgeModel, Send
from calibrate.models.hosted import HostedModel
from calibrate.store.database import Database

MAX_REPEATS = 1000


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


def checked_repeats(repeats: int) -> int:
    if not (isinstance(repeats, int) and 1 <= repeats <= MAX_REPEATS):
        raise InputError(f"repeats runs from 1 to {MAX_REPEATS}; got {repeats!r}.")
    return repeats


def _to_stderr(text: str) -> None:
    print(text, file=sys.stderr)


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """Make one for each command or call. Sessions given the same one share its budget."""

    max_cost: float | None = None
    """The most to spend, in US dollars."""
    max_calls: int | None = None
    """The most requests to send, retries included."""
    batch: bool = False
    """Whether hosted models are called through their provider's batch API."""
    scheduler: str | None = None
    """The address of a Dask scheduler, on whose workers local models and Python judges run."""
    throttle: float = 0.0
    """The least time between two requests to an endpoint, in seconds."""
    note: Callable[[str], None] = field(default=_to_stderr, repr=False)

    def __post_init__(self) -> None:
        for name in ("max_cost", "max_calls", "throttle"):
            value, kind = getattr(self, name), int if name == "max_calls" else int | float
            if value is not None and not (isinstance(value, kind) and 0 <= value < math.inf):
                raise InputError(f"{name} must be a number, 0 or more; got {value!r}.")

    @cached_property
    def budget(self) -> Budget:
        return Budget(self.max_calls, self.max_cost)

    def check(self, metrics: Iterable[Metric]) -> None:
        """Refuse options that one of the metrics could not honour. Call it before paying."""
        for metric in metrics:
            for model in metric.models:
                if self.max_cost is not None and model.price(1, 1) is None:
                    remedy = "give it a `price` method"
                    if isinstance(model, HostedModel):
                        remedy = (
                            "set prices = { input = X, output = Y }, in dollars a million tokens"
                        )
                    raise InputError(
                        f"a cost cap needs a price, and none is known for {model.label}: "
                        f"{remedy}, or cap the calls instead."
                    )
                if not (self.batch and isinstance(model, HostedModel)):
                    continue
                if model.batch_limits is None:
                    raise InputError(f"{model.label} has no batch API that calibrate can use.")
                if reply_scope(metric) is None:
                    raise InputError(
                        f"{metric.name} declares no `version`, so its replies are not stored and "
                        "a batch could not be collected later. Declare one."
                    )


class SessionServices(Protocol):
    options: RunOptions
    database: Database

    async def connect(self, model: JudgeModel) -> Send: ...
    def check(self) -> None: ...
    def background(self, work: Coroutine[Any, Any, None]) -> None: ...
    def paying(self) -> AbstractContextManager[None]: ...

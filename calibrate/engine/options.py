"""How a command may spend: its budget, and the way its requests travel."""

import math
import sys
from collections.abc import Callable, Coroutine, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol

from calibrate.core.errors import InputError
from calibrate.engine.budget import Budget
from calibrate.metrics.base import Metric
from calibrate.metrics.identity import reply_scope
from calibrate.models.base import JudgeModel, Send
from calibrate.models.hosted import HostedModel
from calibrate.store.database import Database

MAX_REPEATS = 1000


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
    latest: float = 0.0
    """For code with no version: how old its last run may be, in seconds, and still be used."""
    note: Callable[[str], None] = field(default=_to_stderr, repr=False)
    _budgets: dict[object, Budget] = field(default_factory=dict, repr=False, compare=False)
    """A field, so that a copy with other options spends from the same budget."""

    def __post_init__(self) -> None:
        for name in ("max_cost", "max_calls", "throttle"):
            value, kind = getattr(self, name), int if name == "max_calls" else int | float
            if value is not None and not (isinstance(value, kind) and 0 <= value < math.inf):
                raise InputError(f"{name} must be a number, 0 or more; got {value!r}.")

    @property
    def budget(self) -> Budget:
        if (caps := (self.max_calls, self.max_cost)) not in self._budgets:
            self._budgets[caps] = Budget(*caps)
        return self._budgets[caps]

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

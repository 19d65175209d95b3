"""Caps on calls and dollars. A request goes only if the cap has room for the most it can cost."""

import asyncio
import json
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from calibrate.core.ask import Reply, Request
from calibrate.core.errors import ProviderError
from calibrate.models.base import JudgeModel
from calibrate.models.hosted import BATCH_SHARE, HostedModel, Tokens

_FIRST_BOUND = 4096
_LARGEST_BOUND = 65_536
_LEAN_BOUND = 512
_LEAST_BOUND = 64
_HEADROOM = 4
_WIDEST_WINDOW, _WIDEST_BATCH = 400, 100_000
_TRIAL_REQUESTS = 16
_TRIAL_BATCH_SHARE = 0.25
_FRAMING_TOKENS = 16
_IMAGE_TOKENS = 50_000


class OutOfBudgetError(Exception):
    """A request was not sent. The message names the cap."""


class Budget:
    """What a command has spent, and what its requests in flight may still cost."""

    def __init__(self, max_calls: int | None, max_cost: float | None) -> None:
        self.max_calls, self.max_cost = max_calls, max_cost
        self.in_flight = 0
        self.held = 0.0
        self._calls = self._unanswered = 0
        self._left = math.inf if max_cost is None else max_cost
        self._reached: str | None = None
        self._settled: asyncio.Event | None = None

    @property
    def room(self) -> float:
        """The dollars that are neither spent nor held."""
        return self._left - self.held

    def calls_left(self, each: float, spare: float = 0.0) -> float:
        """About how many more requests can go at `each` dollars, if `spare` dollars must remain."""
        by_count = math.inf if self.max_calls is None else self.max_calls - self._calls
        return min(by_count, (self._left - spare) / each if each else math.inf)

    def check(self) -> None:
        """Raise `OutOfBudgetError` if a cap has been reached."""
        if self.max_calls is not None and self._calls >= self.max_calls:
            plural = "" if self.max_calls == 1 else "s"
            self._reached = self._reached or f"the cap of {self.max_calls:,} call{plural}"
        if self._reached is not None:
            raise OutOfBudgetError(self._reached)

    async def hold(self, worst: float) -> None:
        """Count a request that costs at most `worst`, once there is room for it."""
        while worst > self.room:
            await self.more_room()
        self.check()
        self._calls += 1
        self.in_flight += 1
        self.held += worst

    async def more_room(self) -> None:
        """Wait for a request to end. With none in flight, the cap has been reached."""
        if not self.in_flight and self._reached is None:
            self._reached = f"the cap of ${self.max_cost:,g}"
            if self._unanswered:
                self._reached += f" (unanswered requests count as billed: {self._unanswered:,})"
        self.check()
        self._settled = self._settled or asyncio.Event()
        await self._settled.wait()

    def settle(self, worst: float, cost: float | None) -> None:
        """End a request. With no `cost`, its reply was lost, and it counts at its worst."""
        self.in_flight -= 1
        self.held = self.held - worst if self.in_flight else 0.0
        self._left -= worst if cost is None else cost
        self._unanswered += cost is None
        if self._settled is not None:
            self._settled.set()
            self._settled = None


_IMAGE_BYTES = 8000
"""An image is counted as this much text: a guess of 2,000 tokens."""


def prompt_bytes(request: Request) -> int:
    parts = (request.text, request.hypothesis or "", str(request.schema or ""), *request.choices)
    text = sum(len(part.encode(errors="replace")) for part in parts)
    return text + _IMAGE_BYTES * len(request.images)


def prompt_tokens(request: Request) -> int:
    """A guess at a request's size: four bytes a token, with its schema and some framing."""
    return prompt_bytes(request) // 4 + 8


class Hold(NamedTuple):
    usd: float = 0.0
    most_tokens: int | None = None
    """The bound to send with the request, if it is ours to set."""
    input_tokens: int = 0
    on_trial: bool = False


class WorstCase:
    """Works out the most that a request to one model can cost, and holds that against the cap.

    A token is at least a byte, which bounds the input. The reply is bounded by the request itself:
    generously while the cap has room, and otherwise by a multiple of the longest reply so far.
    """

    def __init__(
        self, model: JudgeModel, budget: Budget, batched: bool, note: Callable[[str], None]
    ) -> None:
        self._model, self._budget, self._batched, self._note = model, budget, batched, note
        self._hosted = hosted = model if isinstance(model, HostedModel) else None
        self._fixed = hosted.own_bound if hosted else None
        self._ceiling = (hosted and hosted.default_bound) or _LARGEST_BOUND
        self._unseen_tokens = len(json.dumps(dict(hosted.params))) if hosted else 0
        self._rates_by_size: dict[int, tuple[float, float]] = {}
        self._markup = 1.0
        self._longest = self._accepted = self._started = self._tried = 0
        self._ignored = False

    async def hold(self, request: Request, samples: int) -> Hold:
        """Wait until the cap has room for the request, and take it."""
        budget = self._budget
        if budget.max_cost is None:
            await budget.hold(0.0)
            return Hold()
        size = self._most_input(request)
        while True:
            per_input, per_output = self._rates(size)
            room, step = budget.room, per_output * samples
            if self._batched and not self._tried and budget.in_flight:
                room = min(room, budget.max_cost * _TRIAL_BATCH_SHARE - budget.held)
            room -= size * per_input
            most = self._bound(room / step if step else math.inf) if room >= 0 else None
            if most is not None:
                break
            await budget.more_room()
        usd = min(size * per_input + most * step, budget.room)  # rounding must not make it wait
        await budget.hold(usd)
        self._started += 1
        ours = most if self._hosted and self._fixed is None else None
        return Hold(usd, ours, size, self._started <= _TRIAL_REQUESTS)

    def settle(self, hold: Hold, replies: Sequence[Reply], billed: bool) -> None:
        """End a request. With no reply, it costs its worst if it may have been `billed`."""
        costs = [reply.cost_usd for reply in replies]
        unknown = None in costs or (billed and not replies)
        self._budget.settle(hold.usd, None if unknown else sum(filter(None, costs)))
        if hold.on_trial:  # all of the first few must end, since the short ones end first
            self._tried += bool(replies)
            self._started = self._started if replies else min(self._started, _TRIAL_REQUESTS) - 1

    def learn(self, hold: Hold, replies: Sequence[Reply]) -> bool:
        """Take in what a request cost. True if our bound cut its reply, and a larger one may go."""
        if self._budget.max_cost is None:
            return False
        first = replies[0]  # it carries the whole request's usage
        if first.cost_usd is None:
            raise ProviderError(
                f"{self._model.label} reports no token counts, so a cost cap cannot be kept. "
                "Cap the calls instead."
            )
        read, written = first.input_tokens or 0, first.output_tokens or 0
        per_input, per_output = self._rates(hold.input_tokens)
        if listed := read * per_input + written * per_output:
            self._markup *= max(first.cost_usd / listed, 1.0)
        if read > hold.input_tokens:  # a gateway adds text of its own
            self._unseen_tokens = max(self._unseen_tokens, read)
        self._longest = max(self._longest, math.ceil(written / len(replies)))
        if (most := hold.most_tokens or self._fixed) is None:
            return False
        self._accepted = max(self._accepted, most)
        if written > 1.1 * most * len(replies) and not self._ignored:
            self._ignored, self._fixed = True, None
            self._note(
                f"{self._model.label} wrote {written:,} tokens where {most:,} were allowed, so the "
                "cost cap holds only while its replies are not much longer."
            )
        cut = any(reply.stop == "truncated" for reply in replies) and written >= 0.9 * most
        if cut and hold.most_tokens:
            self._longest = max(self._longest, most)
        return cut and hold.most_tokens is not None and most < self._ceiling

    def refused(self, hold: Hold, error: ProviderError) -> None:
        """The provider will not take this bound. Keep to the largest that it has taken."""
        if not 0 < self._accepted < (hold.most_tokens or 0):
            raise ProviderError(
                f"{error}\nA cost cap bounds the length of replies. Set the bound that this model "
                "takes in params, as max_tokens or max_completion_tokens."
            )
        self._ceiling = self._accepted

    def calls_left(self, request: Request) -> float:
        """About how many more requests like this one the caps allow."""
        if self._budget.max_cost is None:
            return self._budget.calls_left(0.0)
        per_input, per_output = self._rates(size := self._most_input(request))
        each = prompt_tokens(request) * per_input + self._longest * per_output
        worst = size * per_input + (self._fixed or _LEAST_BOUND) * per_output
        return self._budget.calls_left(each, worst - each)

    def _bound(self, affordable: float) -> int | None:
        """The bound for a reply, or None if the request has to wait for more room."""
        if self._fixed is not None:
            return self._fixed if self._fixed <= affordable else None
        lean = self._tried >= _TRIAL_REQUESTS and not self._ignored
        # Once replies' lengths are known, a request takes only its share of the room.
        share = affordable / (_WIDEST_BATCH if self._batched else _WIDEST_WINDOW)
        least = int(min(max(share, _LEAN_BOUND), _FIRST_BOUND)) if lean else _FIRST_BOUND
        if (most := min(max(least, _HEADROOM * self._longest), self._ceiling)) <= affordable:
            return most
        last = not self._budget.in_flight and affordable >= max(self._longest + 1, _LEAST_BOUND)
        return int(affordable) if last else None

    def _most_input(self, request: Request) -> int:
        contents = (one.get("content") for one in request.messages)
        parts = (part for one in contents if isinstance(one, list) for part in one)
        images = sum("text" not in part for part in parts)
        framing = _FRAMING_TOKENS * (len(request.messages) + 3)
        return prompt_bytes(request) + framing + images * _IMAGE_TOKENS + self._unseen_tokens

    def _rates(self, input_tokens: int) -> tuple[float, float]:
        """The most dollars that a token in and a token out can cost. Long prompts cost more."""
        size = 1 << input_tokens.bit_length()
        if size not in self._rates_by_size:
            sent, both = self._price(size, 0), self._price(size, _FIRST_BOUND)
            self._rates_by_size[size] = sent / size, (both - sent) / _FIRST_BOUND
        share = self._markup * (BATCH_SHARE if self._batched else 1.0)
        per_input, per_output = self._rates_by_size[size]
        return per_input * share, per_output * share

    def _price(self, read: int, written: int) -> float:
        price = self._model.price(read, written) or 0.0
        if hosted := self._hosted:
            uncached = Tokens(read, written, cache_write=read)
            return max(price, hosted.cost(uncached, hosted.params.get("service_tier")) or 0.0)
        return price

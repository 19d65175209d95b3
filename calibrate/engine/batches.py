"""Requests sent through a provider's batch API.

A measurement waits for its reply just as it does for a live one. Once all are waiting, their
requests leave as a batch, so a metric of several steps takes one round for each.
"""

import asyncio
import json
import math
import re
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, cast

from calibrate.core.ask import Request
from calibrate.core.errors import NoVerdictError, ProviderError, TransientError
from calibrate.core.identity import digest
from calibrate.engine.budget import prompt_tokens
from calibrate.engine.call import Call, storable
from calibrate.engine.concurrency import ATTEMPTS, retry, telling, within
from calibrate.engine.options import SessionServices
from calibrate.models.base import Send
from calibrate.models.connection import NOTHING, Asked, Connection
from calibrate.models.delivery import Delivery
from calibrate.models.failures import NotFoundError, UnbilledError
from calibrate.models.hosted import (
    BATCH_SHARE,
    WHOLE_BATCH,
    HostedModel,
    Outcomes,
    keyed_with_all_params,
)
from calibrate.store import replies
from calibrate.store.replies import Batched, Stored, add_reply

QUIET_SECONDS = 0.5
FIRST_POLL = 0.5
LONGEST_POLL = 60.0
_TRANSFER_SECONDS = 1800.0
_KEPT_SECONDS = 29 * 86400
_LINE_BYTES = 128
"""What wraps each request's body in a batch."""

_QUEUE_FULL = "token_limit_exceeded"
_QUEUE_LIMIT = re.compile(r"Limit: (\d[\d,]*)")
_QUEUE_TRIES = 40

_Result = Stored | Exception


class _QueueFullError(Exception):
    """The provider failed a batch, unbilled, because the account has too many tokens waiting."""


class _Queued(NamedTuple):
    call: Call
    request: Request
    refused: frozenset[str]
    delivery: Delivery
    result: "asyncio.Future[_Result]"


class Batches:
    """One model's batches: those of this run, and those that an earlier run left out."""

    def __init__(
        self, session: SessionServices, model: HostedModel, connect: Callable[[], Awaitable[Send]]
    ) -> None:
        self._session, self._model, self._database = session, model, session.database
        self._connect = cast(Callable[[], Awaitable[Connection]], connect)
        self._queue: list[_Queued] = []
        self._waiting: dict[str, dict[str, list[asyncio.Future[_Result]]]] = {}
        self._telling = telling(session.options.note, model.label)
        self._most_tokens = math.inf
        """What the account may have waiting. Once that is known, batches go one at a time."""
        self._in_turn = asyncio.Lock()
        self._tokens: dict[str, int] = {}
        self._full = 0

    async def send(
        self, call: Call, request: Request, refused: frozenset[str], delivery: Delivery
    ) -> Stored:
        """The reply to a request, from the next batch that the provider takes."""
        while True:
            result = asyncio.get_running_loop().create_future()
            self._queue.append(_Queued(call, request, refused, delivery, result))
            if len(self._queue) == 1:
                self._session.background(self._submit_when_quiet())
            if not isinstance(await result, _QueueFullError):
                return self._paid(call, result.result())

    async def earlier(self, call: Call, wait: bool) -> Stored | None:
        """The reply from a batch that an earlier run sent. Unless told to `wait`, one look."""
        possible = call.place.generation is not None and self._left
        found = replies.find_batched(self._database, call.place) if possible else None
        if found is None or found[0] not in self._left:
            return None
        batch, name = found
        result = asyncio.get_running_loop().create_future()
        if batch not in self._waiting:
            self._waiting[batch] = defaultdict(list)
            self._session.background(self._resume(batch, wait))
        self._waiting[batch][name].append(result)
        if not isinstance(stored := await result, Stored):
            return None
        call.usage.requests += 1
        return self._paid(call, stored)

    @cached_property
    def _identity(self) -> str:
        return digest(self._model.identity())

    @cached_property
    def _left(self) -> dict[str, float]:
        with keyed_with_all_params():
            identities = {self._identity, digest(self._model.identity())}
        found = (replies.outstanding_batches(self._database, one) for one in identities)
        return {batch: sent for batches in found for batch, sent in batches.items()}

    def _paid(self, call: Call, result: _Result) -> Stored:
        if isinstance(result, Exception):
            raise result
        call.usage.paid_for(result.reply)
        return result

    async def _submit_when_quiet(self) -> None:
        await _quiet(lambda: len(self._queue))
        queue, self._queue = self._queue, []
        connection = await self._connect()
        while queue:
            async with self._in_turn:
                count = self._fitting(connection, queue)
                some, queue = queue[:count], queue[count:]
                if self._full > 1:  # others' batches fill the account's queue
                    await asyncio.sleep(min(FIRST_POLL * 2**self._full, 10 * LONGEST_POLL))
                watching = self._watch(*await self._submit(connection, some))
                if self._most_tokens < math.inf:
                    await watching
                else:
                    self._session.background(watching)

    def _fitting(self, connection: Connection, queue: list[_Queued]) -> int:
        """How many of the first requests make one batch."""
        most, most_bytes = self._model.batch_limits or (0, 0)
        size = tokens = 0
        for at, one in enumerate(queue):
            size += len(json.dumps(connection.body(one.request, one.delivery))) + _LINE_BYTES
            tokens += prompt_tokens(one.request)
            if at and (at == most or size > most_bytes or tokens > self._most_tokens):
                return at
        return len(queue)

    async def _submit(
        self, connection: Connection, queue: list[_Queued]
    ) -> tuple[str, dict[str, Asked]]:
        named = {f"r{at}": one for at, one in enumerate(queue)}
        bodies = [(name, connection.body(one.request, one.delivery)) for name, one in named.items()]

        async def attempt(_: int) -> str:
            with self._session.paying():
                batch = await within(_TRANSFER_SECONDS, self._model.submit(connection, bodies))
                rows = (Batched(n, one.call.place, one.refused) for n, one in named.items())
                replies.save_batch(self._database, batch, self._identity, rows)
                return batch

        try:
            # After a lost answer the batch may exist, and sending it again would pay twice.
            batch = await retry(
                attempt,
                lambda error, n: error.kind in ("connection", "timeout") or n >= ATTEMPTS,
                self._telling,
            )
        except NotFoundError as error:
            raise ProviderError(f"{error} Does this endpoint take batches?") from None
        except NoVerdictError as error:
            raise ProviderError(
                f"could not open a batch: {error}\nBefore you run the same command again, see "
                "in the provider's console whether it was opened all the same."
            ) from None
        self._waiting[batch] = {name: [one.result] for name, one in named.items()}
        self._session.options.note(
            f"Sent {len(queue):,} to {self._model.label} in {batch}, which may take a day. "
            "It is safe to quit: the same command collects the replies."
        )
        self._tokens[batch] = sum(prompt_tokens(one.request) for one in queue)
        return batch, {n: connection.asked(one.request, one.delivery) for n, one in named.items()}

    async def _resume(self, batch: str, wait: bool) -> None:
        await _quiet(lambda: len(self._waiting[batch]))
        note = self._session.options.note
        if wait:
            note(f"Waiting for {batch}, which an earlier run sent. It is safe to quit.")
            await self._watch(batch, {})
            return
        with suppress(ProviderError, NoVerdictError):
            if await self._collect(batch, {}):
                return
        note(f"{batch} has no replies yet, so its requests are sent again. --batch would wait.")
        del self._left[batch]
        self._deliver(batch, {})

    async def _watch(self, batch: str, asked: dict[str, Asked]) -> None:
        pause = FIRST_POLL
        try:
            while not await retry(lambda _: self._collect(batch, asked), waiting=self._telling):
                await asyncio.sleep(pause)
                pause = min(pause * 1.5, LONGEST_POLL)
        except (NoVerdictError, NotFoundError) as error:
            said = str(error).splitlines()[0]
            raise ProviderError(
                f"could not look at {batch}: {said}\nWith the key that sent it, the same command "
                "tries again. Without --batch, its requests are sent anew."
            ) from None

    async def _collect(self, batch: str, asked: dict[str, Asked]) -> bool:
        """Store and hand out a batch's results, if it has ended."""
        connection, now = await self._connect(), time.time()
        outcomes: Outcomes | None = {}
        if now - self._left.get(batch, now) < _KEPT_SECONDS:
            try:
                collecting = self._model.collect(connection, batch)
                outcomes = await within(_TRANSFER_SECONDS, collecting)
            except (LookupError, TypeError, ValueError):
                raise TransientError("server", "the response does not follow the API") from None
        if outcomes is None:
            return False
        results: dict[str, _Result] = {}
        with self._database.transaction():  # another process may have collected it first
            rows = replies.take_batch(self._database, batch)
            for name in outcomes.keys() - {WHOLE_BATCH}:
                place, refused = rows.get(name, (None, frozenset()))
                results[name] = _result(
                    connection, outcomes[name], asked.get(name, NOTHING), refused
                )
                if place is not None and isinstance(stored := results[name], Stored):
                    add_reply(self._database, place, stored)
        if WHOLE_BATCH in outcomes:
            status, body = outcomes[WHOLE_BATCH]
            failure = f"{batch} failed. {connection.sender.failure(status, body, {})}"
            if _QUEUE_FULL not in str(body) or self._full == _QUEUE_TRIES:
                raise ProviderError(failure)
            self._make_smaller(batch, failure)
            results = dict.fromkeys(self._waiting[batch], _QueueFullError())
        else:
            self._full = 0
        self._left.pop(batch, None)
        self._deliver(batch, results)
        return True

    def _make_smaller(self, batch: str, failure: str) -> None:
        stated = _QUEUE_LIMIT.search(failure)
        limit = int(stated[1].replace(",", "")) if stated else math.inf
        tokens = self._tokens.get(batch, math.inf)
        # Our count of tokens is a guess, so stay well under the limit.
        smaller = 0.8 * limit if tokens > limit else 0.7 * tokens
        self._most_tokens, self._full = min(self._most_tokens, smaller), self._full + 1
        self._session.options.note(f"{failure}\nIts requests go again in smaller batches, in turn.")

    def _deliver(self, batch: str, results: dict[str, _Result]) -> None:
        for name, futures in self._waiting.pop(batch).items():
            missed = TransientError("expired", f"{batch} ended before it reached this request")
            for future in futures:
                if not future.done():
                    future.set_result(results.get(name, missed))


def _result(
    connection: Connection, outcome: tuple[int, Any], asked: Asked, refused: frozenset[str]
) -> _Result:
    try:
        reply = connection.read(*outcome, asked)[0]
    except TransientError as error:  # a round takes hours, so a 429 gets no more than any fault
        return UnbilledError("server", str(error))
    except (NoVerdictError, ProviderError) as error:
        return error
    cost = reply.cost_usd and reply.cost_usd * BATCH_SHARE
    details = dict(reply.details)
    if "cache_saved_usd" in details:
        details["cache_saved_usd"] *= BATCH_SHARE
    return Stored(
        storable(replace(reply, cost_usd=cost, details=details), refused), time.time(), 0.0
    )


async def _quiet(size: Callable[[], int]) -> None:
    """Wait until `size` stops growing."""
    seen = None
    while seen != (seen := size()):
        await asyncio.sleep(QUIET_SECONDS)

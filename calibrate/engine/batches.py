"""Requests sent through a provider's batch API.

A measurement waits for its reply just as it does for a live one. Once all are waiting, their
requests leave as a batch, so a metric of several steps takes one round for each.
"""

import asyncio
import json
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
from calibrate.engine.call import Call, storable
from calibrate.engine.concurrency import ATTEMPTS, retry, within
from calibrate.engine.options import SessionServices
from calibrate.models.base import Send
from calibrate.models.connection import Connection, NotFoundError
from calibrate.models.hosted import BATCH_SHARE, WHOLE_BATCH, HostedModel, Outcomes
from calibrate.store import replies
from calibrate.store.replies import Batched, Stored, add_reply

QUIET_SECONDS = 0.5
FIRST_POLL = 0.5
LONGEST_POLL = 60.0
_TRANSFER_SECONDS = 1800.0
_KEPT_SECONDS = 29 * 86400
_LINE_BYTES = 128
"""What wraps each request's body in a batch."""

_Result = Stored | Exception


class _Queued(NamedTuple):
    call: Call
    request: Request
    refused: frozenset[str]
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

    async def send(self, call: Call, request: Request, refused: frozenset[str]) -> Stored:
        """The reply to a request, from the next batch."""
        result = asyncio.get_running_loop().create_future()
        self._queue.append(_Queued(call, request, refused, result))
        if len(self._queue) == 1:
            self._session.background(self._submit_when_quiet())
        return self._paid(call, await result)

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
        return replies.outstanding_batches(self._database, self._identity)

    def _paid(self, call: Call, result: _Result) -> Stored:
        if isinstance(result, Exception):
            raise result
        call.usage.paid_for(result.reply)
        return result

    async def _submit_when_quiet(self) -> None:
        await _quiet(lambda: len(self._queue))
        queue, self._queue = self._queue, []
        connection = await self._connect()
        most, most_bytes = self._model.batch_limits or (0, 0)
        start = size = 0
        for at, one in enumerate(queue):
            line = len(json.dumps(connection.body(one.request))) + _LINE_BYTES
            if at > start and (at - start == most or size + line > most_bytes):
                await self._submit(connection, queue[start:at])
                start, size = at, 0
            size += line
        await self._submit(connection, queue[start:])

    async def _submit(self, connection: Connection, queue: list[_Queued]) -> None:
        named = {f"r{at}": one for at, one in enumerate(queue)}
        bodies = [(name, connection.body(one.request)) for name, one in named.items()]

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
        features = {name: connection.features(one.request) for name, one in named.items()}
        self._session.background(self._watch(batch, features))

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

    async def _watch(self, batch: str, features: dict[str, list[str]]) -> None:
        pause = FIRST_POLL
        try:
            while not await retry(lambda _: self._collect(batch, features)):
                await asyncio.sleep(pause)
                pause = min(pause * 1.5, LONGEST_POLL)
        except (NoVerdictError, NotFoundError) as error:
            said = str(error).splitlines()[0]
            raise ProviderError(
                f"could not look at {batch}: {said}\nWith the key that sent it, the same command "
                "tries again. Without --batch, its requests are sent anew."
            ) from None

    async def _collect(self, batch: str, features: dict[str, list[str]]) -> bool:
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
                results[name] = _result(connection, outcomes[name], features.get(name, []), refused)
                if place is not None and isinstance(stored := results[name], Stored):
                    add_reply(self._database, place, stored)
        if WHOLE_BATCH in outcomes:
            status, body = outcomes[WHOLE_BATCH]
            raise ProviderError(f"{batch} failed. {connection.sender.failure(status, body, {})}")
        self._left.pop(batch, None)
        self._deliver(batch, results)
        return True

    def _deliver(self, batch: str, results: dict[str, _Result]) -> None:
        for name, futures in self._waiting.pop(batch).items():
            missed = TransientError("expired", f"{batch} ended before it reached this request")
            for future in futures:
                if not future.done():
                    future.set_result(results.get(name, missed))


def _result(
    connection: Connection, outcome: tuple[int, Any], features: list[str], refused: frozenset[str]
) -> _Result:
    try:
        reply = connection.read(*outcome, features)[0]
    except TransientError as error:  # a round takes hours, so a 429 gets no more than any fault
        return TransientError("server", str(error))
    except (NoVerdictError, ProviderError) as error:
        return error
    cost = reply.cost_usd and reply.cost_usd * BATCH_SHARE
    return Stored(storable(replace(reply, cost_usd=cost), refused), time.time(), 0.0)


async def _quiet(size: Callable[[], int]) -> None:
    """Wait until `size` stops growing."""
    seen = None
    while seen != (seen := size()):
        await asyncio.sleep(QUIET_SECONDS)

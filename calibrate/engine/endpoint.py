"""One model's connection in one run, and the retry policy."""

import asyncio
import random
import time
from contextlib import AsyncExitStack
from dataclasses import replace

from calibrate.core.ask import Reply, Request
from calibrate.core.errors import CalibrateError, ProviderError, TransientError
from calibrate.core.usage import Usage
from calibrate.models.base import JudgeModel, Send
from calibrate.store.replies import Stored

FIRST_DELAY = 0.25
LONGEST_DELAY = 8.0
LONGEST_RETRY_AFTER = 60.0
ATTEMPTS = 8
RATE_LIMITED_ATTEMPTS = 30
ATTEMPTS_UNREACHED = 3
PROBES = 4
_CASES_TO_GIVE_UP = 8


class Endpoint:
    """Sends requests to a model, connecting at the first.

    Until the model has answered something, only `PROBES` requests go at once, so that a bad key
    or a wrong address costs that many and no more.
    """

    def __init__(self, model: JudgeModel, resources: AsyncExitStack) -> None:
        self.model = model
        self._resources = resources
        self._send: Send | None = None
        self._connecting = asyncio.Lock()
        self._slots = asyncio.Semaphore(model.max_concurrency or 2**30)
        self._probes = 0
        self._reached = asyncio.Event()
        self._fatal: CalibrateError | None = None
        self._given_up: set[str] = set()
        self._random = random.Random()

    async def send(self, request: Request, case_id: str, usage: Usage) -> Stored:
        """One reply. Transport errors are retried; one that persists is raised."""
        try:
            if not self._reached.is_set():
                self._probes += 1
                if self._probes > PROBES:
                    await self._reached.wait()
            return await self._retrying(request, case_id, usage)
        except CalibrateError as error:
            self._fatal = self._fatal or error
            raise
        finally:
            self._reached.set()

    async def _retrying(self, request: Request, case_id: str, usage: Usage) -> Stored:
        faults = limited = 0
        while True:
            try:
                return await self._attempt(request, usage)
            except TransientError as error:
                if error.kind not in ("connection", "timeout"):
                    self._reached.set()
                limited += error.kind == "rate_limit"
                faults += error.kind != "rate_limit"
                if not self._reached.is_set() and faults >= ATTEMPTS_UNREACHED:
                    raise ProviderError(f"{self.model.label}: {error}. Is it running?") from None
                if faults >= ATTEMPTS or limited >= RATE_LIMITED_ATTEMPTS:
                    self._give_up(case_id, error)
                    raise
                usage.retries += 1
                await asyncio.sleep(self._delay(faults + limited, error.retry_after))

    async def _attempt(self, request: Request, usage: Usage) -> Stored:
        send = self._send or await self._connect()
        async with self._slots:
            if self._fatal is not None:
                raise self._fatal
            usage.requests += 1
            started = time.perf_counter()
            reply = await send(request)
        self._given_up.clear()
        return Stored(_storable(reply), time.time(), time.perf_counter() - started)

    async def _connect(self) -> Send:
        async with self._connecting:
            if self._fatal is not None:
                raise self._fatal
            if self._send is None:
                self._send = await self._resources.enter_async_context(self.model.connect())
            return self._send

    def _give_up(self, case_id: str, error: TransientError) -> None:
        """A few cases that always fail are errors. Many in a row mean that the model is down."""
        self._given_up.add(case_id)
        if len(self._given_up) >= _CASES_TO_GIVE_UP:
            raise ProviderError(
                f"{self.model.label} keeps failing: {error}\n"
                "Replies so far are stored, and the same command resumes."
            )

    def _delay(self, failures: int, retry_after: float | None) -> float:
        backoff = min(LONGEST_DELAY, FIRST_DELAY * 2 ** (failures - 1))
        asked = min(max(retry_after or 0.0, 0.0), LONGEST_RETRY_AFTER)
        return asked + backoff * self._random.uniform(0.0 if asked else 0.5, 1.0)


def _storable(reply: Reply | str) -> Reply:
    """A cut through a surrogate pair leaves half of it, which no encoding can hold."""
    reply = Reply(reply) if isinstance(reply, str) else reply
    if reply.text.isascii():
        return reply
    return replace(reply, text=reply.text.encode(errors="replace").decode())

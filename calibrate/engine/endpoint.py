"""Sends one model's requests within the run's budget and limits, with retries."""

import asyncio
import math
import time
from collections import defaultdict
from dataclasses import replace
from functools import cached_property, partial

from calibrate.core.ask import Reply, Request
from calibrate.core.errors import InputError, NoVerdictError, ProviderError, TransientError
from calibrate.core.identity import digest
from calibrate.core.redaction import hidden
from calibrate.engine.batches import Batches
from calibrate.engine.budget import WorstCase
from calibrate.engine.caching import DENSE_BYTES, PromptCache, Turn
from calibrate.engine.call import Call, storable, together, without
from calibrate.engine.concurrency import (
    ATTEMPTS,
    PROBES,
    ConcurrencyLimiter,
    Ticket,
    retry,
    telling,
    within,
)
from calibrate.engine.options import SessionServices
from calibrate.models.base import JudgeModel, Send
from calibrate.models.connection import Connection
from calibrate.models.delivery import Breakpoint, Delivery
from calibrate.models.failures import RejectedError, UnbilledError, UnsupportedError
from calibrate.models.hosted import BATCH_SHARE, HostedModel, Tokens
from calibrate.store.replies import Stored

ATTEMPTS_UNREACHED = 3
BATCH_ROUNDS = 3
_CASES_TO_GIVE_UP = 8


class Endpoint:
    """Sends requests to a model, connecting at the first, and stores each reply as it arrives."""

    def __init__(
        self, session: SessionServices, model: JudgeModel, limiter: ConcurrencyLimiter
    ) -> None:
        self.session, self.model, self.limiter = session, model, limiter
        hosted = model if isinstance(model, HostedModel) else None
        self.batches = Batches(session, hosted, self.connect) if hosted else None
        self._batched = hosted is not None and session.options.batch
        self.n = hosted.n if hosted and not self._batched else 1
        options = session.options
        self._worst = WorstCase(model, options.budget, self._batched, options.note)
        self._cache = None
        if hosted and hosted.cache_terms and not hosted.manages_cache:
            self._cache = PromptCache(hosted, limiter, self._worst.calls_left)
        self._shared = together(self._probing, self.n) if self.n > 1 else None
        self._waiting = telling(options.note, model.label)
        self._send: Send | None = None
        self._connecting = asyncio.Lock()
        self._probed: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._refused: frozenset[str] = frozenset()
        self._largest_schema = math.inf
        self._reached = False
        self._rejected: set[str] = set()
        self._given_up: dict[str, TransientError] = {}

    @cached_property
    def identity(self) -> str:
        return digest(hidden(self.model.identity()))

    @property
    def cacheable(self) -> bool:
        return self._cache is not None and self._cache.in_use

    async def send(self, call: Call) -> Stored:
        """One reply. Transport errors are retried; one that persists is raised."""
        if len(self._given_up) >= _CASES_TO_GIVE_UP:  # a few cases may always fail, but not these
            raise ProviderError(
                f"{self.model.label} keeps failing: {next(iter(self._given_up.values()))}\n"
                "Replies so far are stored, and the same command resumes."
            )
        if self.batches and (earlier := await self.batches.earlier(call, wait=self._batched)):
            return earlier
        return await self._shared(call) if self._shared else (await self._probing([call]))[0]

    def expected_cost(self, call: Call, tokens: Tokens) -> tuple[float | None, float]:
        """For a dry run: what a call would cost, and how much less that is for the prompt cache."""
        listed = self.model.price(tokens.input, tokens.output)
        if listed is None or self._batched:
            return listed and listed * BATCH_SHARE, 0.0
        if not (self._cache and tokens.input and isinstance(self.model, HostedModel)):
            return listed, 0.0
        tokens = tokens._replace(**self._cache.expected(call, tokens.input))
        details = self.model.cache_details(tokens, self.model.params.get("service_tier"))
        saved: float = details.get("cache_saved_usd", 0.0)
        return listed - saved, saved

    async def connect(self) -> Send:
        async with self._connecting:
            self.session.check()
            self._send = self._send or await self.session.connect(self.model)
            return self._send

    async def _probing(self, calls: list[Call]) -> list[Stored]:
        limiter, case = self.limiter, calls[0].place.case_id
        # A later repeat must not overtake those that wait here, or it would miss the cache.
        if not self._batched and (case in self._probed or not limiter.answered.is_set()):
            # The probes are of different cases, so that one odd case cannot fail them all.
            async with self._probed[case], limiter.probes:
                if not limiter.answered.is_set():
                    return await self._retrying(calls)
        return await self._retrying(calls)

    async def _retrying(self, calls: list[Call]) -> list[Stored]:
        try:
            return await retry(partial(self._adapting, calls), self._hopeless, self._waiting)
        except TransientError as error:
            if not (self._reached or self._batched):
                remedy = "Is it running, and is base_url right?"
                if error.kind == "timeout":
                    remedy = "Is it running? If it is only slow, raise the judge's timeout."
                raise ProviderError(f"{self.model.label}: {error}. {remedy}") from None
            self._given_up[calls[0].place.case_id] = error
            raise
        except NoVerdictError as error:
            # A provider that has rejected every request so far objects to the judge, not a case.
            if error.kind == "rejected" and not calls[0].usage.replies:
                self._rejected.add(calls[0].place.case_id)
            if self._rejected and not self.limiter.answered.is_set():
                await self._await_other_probes(error)
            raise

    async def _await_other_probes(self, error: NoVerdictError) -> None:
        while len(self._rejected) < PROBES and self.limiter.in_flight:
            await asyncio.sleep(0.01)
        if len(self._rejected) >= PROBES and not self.limiter.answered.is_set():
            raise ProviderError(f"{error}\nIt rejected every request. Check the judge's settings.")

    def _hopeless(self, error: TransientError, faults: int) -> bool:
        answered = self.limiter.answered.is_set() or error.kind not in ("connection", "timeout")
        self._reached |= answered
        if self._batched:
            return faults >= BATCH_ROUNDS
        return faults >= (ATTEMPTS if self._reached else ATTEMPTS_UNREACHED)

    async def _adapting(self, calls: list[Call], failures: int) -> list[Stored]:
        """One attempt; or more, if what we added is refused or our bound cuts the reply off."""
        request, again = calls[0].request, failures > 0
        while True:
            refused = self._refused_of(request)
            try:
                if samples := await self._cached(calls, without(request, refused), refused, again):
                    return samples
            except UnsupportedError as error:
                if error.feature == "large_schema":
                    self._largest_schema = min(self._largest_schema, len(str(request.schema)) - 1)
                elif error.feature == "cache":
                    self._cache = None
                elif error.feature in refused:
                    raise
                else:
                    self._refused |= {error.feature}
            again = True

    def _refused_of(self, request: Request) -> frozenset[str]:
        refused = frozenset(name for name in self._refused if getattr(request, name))
        if self._largest_schema < math.inf and len(str(request.schema)) > self._largest_schema:
            refused |= {"schema"}
        return refused

    async def _cached(
        self, calls: list[Call], request: Request, refused: frozenset[str], again: bool
    ) -> list[Stored]:
        attempt = partial(self._attempt, calls, request, refused, again)
        if (cache := self._cache) is None or (fill := cache.fill(request)) < 1:
            return await attempt(None, False)
        # A batch's requests run in any order, so a write there may never be read.
        if self._batched or fill < DENSE_BYTES:
            return await attempt(cache.breakpoints(Turn()), False)
        call = max(calls, key=lambda one: one.again)._replace(request=request)
        async with cache.turn(call, len(calls), again) as turn:
            samples = await attempt(cache.breakpoints(turn), turn.first)
            turn.stored = samples[0] if samples else None
            return samples

    async def _attempt(
        self,
        calls: list[Call],
        request: Request,
        refused: frozenset[str],
        again: bool,
        breakpoints: frozenset[Breakpoint] | None,
        patient: bool,
    ) -> list[Stored]:
        """The samples, or none if the request should go again with another bound."""
        call, session = calls[0], self.session
        self._check()
        send = self._send or await self.connect()
        ticket = None if self._batched else await self.limiter.enter(self._check, patient)
        try:
            hold = await self._worst.hold(request, len(calls))
            delivery = Delivery(len(calls), hold.most_tokens, breakpoints)
            samples: list[Stored] = []
            billed = False
            try:
                session.check()
                call.usage.requests += 1
                call.usage.retries += again
                billed = True
                if ticket is not None:
                    samples = await self._live(send, calls, request, refused, delivery, ticket)
                elif self.batches is not None:
                    samples = [await self.batches.send(call, request, refused, delivery)]
            except (NoVerdictError, ProviderError) as error:
                billed = _may_be_billed(error)
                if isinstance(error, UnsupportedError) and error.feature == "bound":
                    self._worst.refused(hold, error)
                    return []
                raise
            finally:
                replies = [sample.reply for sample in samples]
                self._worst.settle(hold, replies, billed)
        finally:
            if ticket is not None:
                self.limiter.leave()
        self._given_up.clear()
        self.limiter.answered.set()
        return [] if self._worst.learn(hold, replies) else samples

    async def _live(
        self,
        send: Send,
        calls: list[Call],
        request: Request,
        refused: frozenset[str],
        delivery: Delivery,
        ticket: Ticket,
    ) -> list[Stored]:
        started = time.perf_counter()
        try:
            if isinstance(send, Connection):
                replies = await within(self.model.timeout, send.deliver(request, delivery))
            else:
                replies = [self._priced(await within(self.model.timeout, send(request)))]
        except TransientError as error:
            self.limiter.failed(ticket, error.kind)
            raise
        self.limiter.succeeded(ticket)
        now, seconds = time.time(), time.perf_counter() - started
        samples = [Stored(storable(reply, refused), now, seconds) for reply in replies]
        for call, sample in zip(calls, samples, strict=False):
            call.place.add(self.session.database, sample)
            call.usage.paid_for(sample.reply)
        return samples

    def _check(self) -> None:
        self.session.check()
        self.session.options.budget.check()

    def _priced(self, reply: object) -> Reply:
        """What the user's own model returned, as a reply with its cost."""
        if isinstance(reply, str):
            return Reply(reply)
        if not isinstance(reply, Reply) or not isinstance(reply.text, str):
            raise InputError(f"{self.model.label} must return a Reply of text; got {reply!r:.60}.")
        if reply.cost_usd is not None or reply.input_tokens is None or reply.output_tokens is None:
            return reply
        cost = self.model.price(reply.input_tokens, reply.output_tokens)
        return reply if cost is None else replace(reply, cost_usd=cost)


def _may_be_billed(error: NoVerdictError | ProviderError) -> bool:
    """Whether the provider may have written a reply that we never got or could not use."""
    if isinstance(error, ProviderError | UnbilledError | RejectedError):
        return False
    return error.kind not in ("rate_limit", "expired")

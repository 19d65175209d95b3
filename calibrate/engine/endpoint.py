"""Sends one model's requests within the run's budget and limits, with retries."""

import asyncio
import time
from dataclasses import replace
from functools import cached_property, partial

from calibrate.core.ask import Reply, Request
from calibrate.core.errors import InputError, NoVerdictError, ProviderError, TransientError
from calibrate.core.identity import digest
from calibrate.engine.batches import Batches
from calibrate.engine.call import Call, after_first, storable, together, without
from calibrate.engine.concurrency import ATTEMPTS, PROBES, ConcurrencyLimiter, Ticket, retry, within
from calibrate.engine.options import SessionServices, prompt_tokens
from calibrate.models.base import JudgeModel, Send
from calibrate.models.connection import Connection, UnsupportedError
from calibrate.models.hosted import BATCH_SHARE, HostedModel
from calibrate.store.replies import Stored

ATTEMPTS_UNREACHED = 3
BATCH_ROUNDS = 3
_CASES_TO_GIVE_UP = 8
_LONG_REPLY_TOKENS = 1000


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
        cached = hosted and hosted.prompt_cache and not self._batched
        self._draw = after_first(self._probing) if cached else self._probing
        self._shared = together(self._draw, self.n) if self.n > 1 else None
        self._send: Send | None = None
        self._connecting = asyncio.Lock()
        self._refused: frozenset[str] = frozenset()
        self._reached = False
        self._rejections = 0
        self._given_up: dict[str, TransientError] = {}
        self._longest_reply: int | None = None
        self._tokens_a_guess = 1.0

    @cached_property
    def identity(self) -> str:
        return digest(self.model.identity())

    async def send(self, call: Call) -> Stored:
        """One reply. Transport errors are retried; one that persists is raised."""
        if len(self._given_up) >= _CASES_TO_GIVE_UP:  # a few cases may always fail, but not these
            raise ProviderError(
                f"{self.model.label} keeps failing: {next(iter(self._given_up.values()))}\n"
                "Replies so far are stored, and the same command resumes."
            )
        if self.batches and (earlier := await self.batches.earlier(call, wait=self._batched)):
            return earlier
        return await self._shared(call) if self._shared else (await self._draw([call]))[0]

    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        price = self.model.price(input_tokens, output_tokens)
        return price and price * (BATCH_SHARE if self._batched else 1.0)

    async def connect(self) -> Send:
        async with self._connecting:
            self.session.check()
            self._send = self._send or await self.session.connect(self.model)
            return self._send

    async def _probing(self, calls: list[Call]) -> list[Stored]:
        limiter = self.limiter
        if not (self._batched or limiter.answered.is_set()):
            async with limiter.probes:
                if not limiter.answered.is_set():
                    return await self._retrying(calls)
        return await self._retrying(calls)

    async def _retrying(self, calls: list[Call]) -> list[Stored]:
        try:
            return await retry(partial(self._adapting, calls), self._hopeless)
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
            self._rejections += error.kind == "rejected" and not calls[0].usage.replies
            if self._rejections and not self.limiter.answered.is_set():
                await self._await_other_probes(error)
            raise

    async def _await_other_probes(self, error: NoVerdictError) -> None:
        while self._rejections < PROBES and self.limiter.in_flight:
            await asyncio.sleep(0.01)
        if self._rejections >= PROBES and not self.limiter.answered.is_set():
            raise ProviderError(f"{error}\nIt rejected every request. Check the judge's settings.")

    def _hopeless(self, error: TransientError, faults: int) -> bool:
        answered = self.limiter.answered.is_set() or error.kind not in ("connection", "timeout")
        self._reached |= answered
        if self._batched:
            return faults >= BATCH_ROUNDS
        return faults >= (ATTEMPTS if self._reached else ATTEMPTS_UNREACHED)

    async def _adapting(self, calls: list[Call], failures: int) -> list[Stored]:
        """One attempt, or more if the provider refuses a schema or logprobs."""
        request, again = calls[0].request, failures > 0
        while True:
            refused = frozenset(name for name in self._refused if getattr(request, name))
            try:
                return await self._attempt(calls, without(request, refused), refused, again)
            except UnsupportedError as error:
                if error.feature in refused:
                    raise
                self._refused, again = self._refused | {error.feature}, True

    async def _attempt(
        self, calls: list[Call], request: Request, refused: frozenset[str], again: bool
    ) -> list[Stored]:
        call, session = calls[0], self.session
        self._check()
        send = self._send or await self.connect()
        expected, least = self._expected_cost(request)
        ticket = None if self._batched else await self.limiter.enter(self._check)
        try:
            await session.options.budget.hold(expected, least)
            samples: list[Stored] = []
            try:
                session.check()
                call.usage.requests += 1
                call.usage.retries += again
                if ticket is not None:
                    samples = await self._live(send, calls, request, refused, ticket)
                elif self.batches is not None:
                    samples = [await self.batches.send(call, request, refused)]
            finally:
                cost = sum(sample.reply.cost_usd or 0.0 for sample in samples)
                session.options.budget.settle(expected, cost)
        finally:
            if ticket is not None:
                self.limiter.leave()
        self._given_up.clear()
        self.limiter.answered.set()
        if session.options.max_cost is not None:
            self._learn_cost(request, samples[0].reply)
        return samples

    async def _live(
        self,
        send: Send,
        calls: list[Call],
        request: Request,
        refused: frozenset[str],
        ticket: Ticket,
    ) -> list[Stored]:
        started = time.perf_counter()
        try:
            if len(calls) > 1 and isinstance(send, Connection):
                asking = send.several(request, len(calls))
                replies = await within(self.model.timeout, asking)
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

    def _expected_cost(self, request: Request) -> tuple[float, float]:
        """What to hold against a cost cap, and the least that must be left for a request to go."""
        if self.session.options.max_cost is None:
            return 0.0, 0.0
        sent, longest = round(prompt_tokens(request) * self._tokens_a_guess), self._longest_reply
        least = self.price(sent, longest or 0) or 0.0
        return (self.price(sent, _LONG_REPLY_TOKENS) or 0.0 if longest is None else least), least

    def _learn_cost(self, request: Request, reply: Reply) -> None:
        if reply.cost_usd is None:
            raise ProviderError(
                f"{self.model.label} reports no token counts, so a cost cap cannot be kept. "
                "Cap the calls instead."
            )
        self._longest_reply = max(self._longest_reply or 0, reply.output_tokens or 0)
        ratio = (reply.input_tokens or 0) / prompt_tokens(request)
        self._tokens_a_guess = max(self._tokens_a_guess, ratio)

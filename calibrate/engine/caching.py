"""Decides what a provider is asked to cache, and holds requests back until they can read it.

A write costs a quarter more than plain input, and a read a tenth as much. So a prefix is written
only when another request is known to need it, and that request waits for the first one's reply.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice

from calibrate.core.ask import Reply, Request
from calibrate.engine.budget import prompt_bytes
from calibrate.engine.call import Call
from calibrate.engine.concurrency import ConcurrencyLimiter
from calibrate.models.delivery import CLAUDE_MARK, GPT_CACHE, GPT_MARK, Breakpoint, system_count
from calibrate.models.hosted import HostedModel
from calibrate.store.replies import Stored

DENSE_BYTES = 3
"""A prefix is taken to be long enough if it would be at this many bytes a token."""
_GATHERING_SECONDS = 0.005
_LONGEST_SHARED_WAIT = 30.0
_SIGHTINGS_TO_TRUST = 8
_MISSES_TO_GIVE_UP = 4
_REMEMBERED = 50_000


@dataclass(slots=True)
class _Prefix:
    size: int
    """In bytes."""
    seen: int = 0
    waiting: int = 0
    wanted: int = 0
    """How many more replies to this whole prompt the run expects to need."""
    expires: float = 0.0
    writing: asyncio.Event | None = None


@dataclass(slots=True)
class Turn:
    """One request's use of the cache. Its sender fills in `stored`."""

    used: dict[Breakpoint, _Prefix] = field(default_factory=dict)
    writes: list[_Prefix] = field(default_factory=list)
    first: bool = False
    """Whether it writes its whole prompt. Requests that read go ahead of those that do."""
    stored: Stored | None = None


class PromptCache:
    """What one model's provider is believed to have cached during a run."""

    def __init__(
        self,
        model: HostedModel,
        limiter: ConcurrencyLimiter,
        calls_left: Callable[[Request], float],
    ) -> None:
        self.terms = model.cache_terms
        self._model, self._limiter, self._calls_left = model, limiter, calls_left
        self._prefixes: dict[int, _Prefix] = {}
        self._firsts: set[asyncio.Event] = set()
        self._hits = self._misses = 0
        self._now = asyncio.get_running_loop().time

    @property
    def in_use(self) -> bool:
        """Whether any prompt has been long enough to cache, where a write costs extra."""
        return bool(self._prefixes and self.terms and self.terms.charges)

    def fill(self, request: Request) -> float:
        """The request's bytes over the least tokens that are cached. 0 if it has its own marks."""
        for message in request.messages:
            parts = content if isinstance(content := message.get("content"), list) else ()
            if any(mark in part for part in parts for mark in (*CLAUDE_MARK, *GPT_MARK)):
                return 0.0
        return prompt_bytes(request) / self.terms.least_tokens if self.terms else 0.0

    def breakpoints(self, turn: Turn) -> frozenset[Breakpoint] | None:
        return frozenset(turn.used) if self.terms and self.terms.charges else None

    @asynccontextmanager
    async def turn(self, call: Call, samples: int, retried: bool) -> AsyncIterator[Turn]:
        """Wait until the request should go. It is sent inside the block."""
        turn, prefixes = Turn(), self._prefixes_of(call.request)
        whole = prefixes.pop("prompt", None)
        try:
            if whole is not None:
                if not retried:
                    whole.seen += 1
                    whole.wanted = max(whole.wanted, call.again + 1)
                for name, prefix in prefixes.items():
                    await self._share(turn, name, prefix, call)
                await self._repeat(turn, whole, call, samples)
                if "prompt" in turn.used:  # on the way to the end, a breakpoint costs nothing
                    turn.used |= prefixes
            yield turn
        finally:
            self._end(turn, whole, samples)

    def expected(self, call: Call, size: int) -> dict[str, int]:
        """For a dry run: how many of a request's `size` tokens would be read, and written."""
        read = cached = 0
        prefixes = self._prefixes_of(call.request) if self.fill(call.request) else {}
        for name, prefix in prefixes.items():
            if self.terms is None or prefix.size // 4 < self.terms.least_tokens:
                continue
            tokens = size if name == "prompt" else min(prefix.size // 4, size)
            prefix.seen, prefix.wanted = prefix.seen + 1, call.again + 1
            if prefix.expires:
                read = cached = tokens
            elif (
                self._repeats(prefix, call, self._model.n) if name == "prompt" else prefix.seen > 1
            ):
                prefix.expires, cached = 1.0, tokens
        written = cached - read if self.terms and self.terms.charges else 0
        return {"cache_read": read, "cache_write": written}

    async def _share(self, turn: Turn, name: Breakpoint, prefix: _Prefix, call: Call) -> None:
        """Read a prefix that other cases may have too, or write it if any is waiting for it."""
        prefix.seen += 1
        if prefix.expires <= self._now():
            prefix.waiting += 1
            try:
                await asyncio.sleep(_GATHERING_SECONDS)
                with suppress(TimeoutError):  # one slow case must not hold up all the others
                    async with asyncio.timeout(_LONGEST_SHARED_WAIT):
                        while prefix.writing:
                            await prefix.writing.wait()
            finally:
                prefix.waiting -= 1
        needed = prefix.waiting or prefix.seen >= _SIGHTINGS_TO_TRUST or self._model.prompt_cache
        if prefix.expires > self._now():
            turn.used[name] = prefix
        elif needed and not prefix.writing and self._calls_left(call.request) >= 2:
            self._write(turn, name, prefix)

    async def _repeat(self, turn: Turn, whole: _Prefix, call: Call, samples: int) -> None:
        """Read the whole prompt, or write it if a repeat will follow."""
        while True:
            if whole.writing:
                self._limiter.parked += 1
                try:
                    await whole.writing.wait()
                finally:
                    self._limiter.parked -= 1
            elif whole.expires > self._now():
                turn.used["prompt"] = whole
                return
            elif not self._repeats(whole, call, samples):
                return
            elif self._calls_left(call.request) < len(self._firsts) * whole.wanted + 2:
                if not self._firsts:
                    return
                await next(iter(self._firsts)).wait()  # a cap must leave room for the reads
            else:
                self._firsts.add(self._write(turn, "prompt", whole))
                turn.first = True
                return

    def _repeats(self, whole: _Prefix, call: Call, samples: int) -> bool:
        """Whether the prompt will be sent again: for certain, or because it just has been."""
        later = whole.wanted - samples
        return later >= 1 if call.certain else later >= 2 and whole.seen > 1

    def _write(self, turn: Turn, name: Breakpoint, prefix: _Prefix) -> asyncio.Event:
        turn.used[name] = prefix
        turn.writes.append(prefix)
        prefix.writing = asyncio.Event()
        return prefix.writing

    def _end(self, turn: Turn, whole: _Prefix | None, samples: int) -> None:
        if (stored := turn.stored) and self.terms and whole:
            whole.wanted -= samples
            # A deployment's name may hide its model. A charge for a write shows what it is.
            if not self.terms.charges and stored.reply.details.get("cache_write"):
                self.terms = GPT_CACHE
            lasts = 0.9 * self.terms.seconds - stored.seconds
            for prefix in turn.used.values():
                prefix.expires = self._now() + lasts
            if lasts <= 0 or len(turn.used) > len(turn.writes):
                self._count(turn, stored.reply, lasts)
        for prefix in turn.writes:
            if written := prefix.writing:
                prefix.writing = None
                self._firsts.discard(written)
                written.set()

    def _count(self, turn: Turn, reply: Reply, lasts: float) -> None:
        """Keep a tally of reads that the provider billed as writes, as behind a load balancer."""
        if turn.writes and lasts > 0:
            return
        missed = lasts <= 0 or reply.details.get("cache_write", 0) > reply.details.get(
            "cache_read", 0
        )
        self._misses += missed
        self._hits += not missed

    def _prefixes_of(self, request: Request) -> dict[Breakpoint, _Prefix]:
        """The request's prefixes that are long enough, shortest first."""
        useless = self._misses >= max(_MISSES_TO_GIVE_UP, 2 * self._hits)
        if self.terms is None or useless or self._model.prompt_cache is False:
            return {}
        pieces, opening = [Request(request.system), Request(request.prompt)], 1
        if request.messages:
            pieces = [Request(messages=(one,)) for one in request.messages]
            opening = system_count(request.messages)
        ends: dict[int, Breakpoint] = {len(pieces) - 1: "examples", opening: "system"}
        ends[len(pieces)] = "prompt"
        found, schema = {}, str(request.schema or "")
        key, size = hash(schema), len(schema)
        for count, piece in enumerate(pieces, 1):
            key = hash((key, piece.prompt, repr(piece.messages)))
            size += prompt_bytes(piece)
            if count in ends and size >= DENSE_BYTES * self.terms.least_tokens:
                found[ends[count]] = self._prefixes[key] = self._prefixes.pop(key, _Prefix(size))
        if len(self._prefixes) > _REMEMBERED:
            self._prefixes = dict(islice(self._prefixes.items(), _REMEMBERED // 2, None))
        return found

"""One sample that a metric is waiting for, and how repeats share a request."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import NamedTuple

from calibrate.core.ask import Reply, Request
from calibrate.core.usage import Usage
from calibrate.store.replies import CacheKey, Stored
from calibrate.tracing.values import encodable


class Call(NamedTuple):
    request: Request
    question: str
    """The same for every repeat of this request."""
    place: CacheKey
    usage: Usage
    again: int = 0
    """How many more repeats of this case may follow in this run."""
    certain: bool = False
    """Whether they will, and with this same request."""


def without(request: Request, features: frozenset[str]) -> Request:
    """The request less the features that a provider has refused."""
    if "schema" in features:
        request = replace(request, schema=None)
    return replace(request, logprobs=False) if "logprobs" in features else request


def storable(reply: Reply, refused: frozenset[str]) -> Reply:
    """The reply, marked with the features that it had to do without."""
    if refused:
        marks = {f"{feature}_refused": True for feature in refused}
        reply = replace(reply, details={**reply.details, **marks})
    # A cut through a surrogate pair leaves half of it, which no encoding can hold.
    return reply if reply.text.isascii() else replace(reply, text=encodable(reply.text))


_GATHERING_SECONDS = 0.005

Draw = Callable[[list[Call]], Awaitable[list[Stored]]]
"""Sends one request for some calls, and gives the samples for the first few of them."""


def together(draw: Draw, most: int) -> Callable[[Call], Awaitable[Stored]]:
    """Up to `most` calls that ask the same at the same time share a request. None is bought ahead.

    A call that gets no sample, because the server gave too few or failed, goes again.
    """
    gathering: dict[str, tuple[list[Call], asyncio.Future[list[Stored]]]] = {}

    async def send(call: Call) -> Stored:
        while (group := gathering.get(call.question)) and len(group[0]) < most:
            at = len(group[0])
            group[0].append(call)
            if at < len(samples := await asyncio.shield(group[1])):
                return samples[at]
        group = gathering[call.question] = [call], asyncio.get_running_loop().create_future()
        samples = []
        try:
            try:
                seen = 0
                while seen < len(group[0]) < most:  # a pause of the process must not split it
                    seen = len(group[0])
                    await asyncio.sleep(_GATHERING_SECONDS)
            finally:
                if gathering.get(call.question) is group:
                    del gathering[call.question]
            samples = await draw(group[0])
            return samples[0]
        finally:
            group[1].set_result(samples)

    return send

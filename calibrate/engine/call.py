"""One sample that a metric is waiting for."""

from dataclasses import replace
from typing import NamedTuple

from calibrate.core.ask import Reply, Request
from calibrate.core.usage import Usage
from calibrate.store.replies import CacheKey


class Call(NamedTuple):
    request: Request
    question: str
    """The same for every repeat of this request."""
    place: CacheKey
    usage: Usage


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
    if reply.text.isascii():
        return reply
    # A cut through a surrogate pair leaves half of it, which no encoding can hold.
    return replace(reply, text=reply.text.encode(errors="replace").decode())

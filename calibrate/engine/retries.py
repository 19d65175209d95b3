"""Retries failed requests with backoff, and puts a deadline on each."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from typing import TypeVar

from calibrate.core.errors import TransientError

T = TypeVar("T")

FIRST_DELAY = 0.25
LONGEST_DELAY = 8.0
LONGEST_RETRY_AFTER = 60.0
ATTEMPTS = 8
RATE_LIMITED_ATTEMPTS = 30

_random = random.Random()  # our own, so that the user's seeded sequence is left alone


async def retry(
    attempt: Callable[[int], Awaitable[T]],
    hopeless: Callable[[TransientError, int], bool] = lambda _, faults: faults >= ATTEMPTS,
) -> T:
    """Call `attempt` with the number of failures so far, until it succeeds or is `hopeless`.

    A 429 is no fault of the request's, so it has a larger allowance of its own.
    """
    faults = limited = 0
    while True:
        try:
            return await attempt(faults + limited)
        except TransientError as error:
            limited += error.kind == "rate_limit"
            faults += error.kind != "rate_limit"
            if hopeless(error, faults) or limited >= RATE_LIMITED_ATTEMPTS:
                raise
            asked = min(max(error.retry_after or 0.0, 0.0), LONGEST_RETRY_AFTER)
        backoff = min(LONGEST_DELAY, FIRST_DELAY * 2 ** (faults + limited - 1))
        await asyncio.sleep(asked + backoff * _random.uniform(0.0 if asked else 0.5, 1.0))


async def within(seconds: float | None, work: Awaitable[T]) -> T:
    try:
        async with asyncio.timeout(seconds):
            return await work
    except TimeoutError:
        waited = f" in {seconds:g} s" if seconds else ""
        raise TransientError("timeout", f"no answer{waited}") from None

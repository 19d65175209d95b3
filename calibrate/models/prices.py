"""What a call costs, at the vendor's list price or at the user's own."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from calibrate.core.errors import InputError, unknown

BATCH_SHARE = 0.5
"""Both vendors bill a batched request at half the price."""

_PARTS = ("input", "output", "cache_read", "cache_write")
_unpriced: set[tuple[str, str]] = set()


class Tokens(NamedTuple):
    """`input` includes the tokens read from the provider's cache and written to it."""

    input: int
    output: int
    cache_read: int = 0
    cache_write: int = 0


def check_prices(prices: Mapping[str, float]) -> None:
    for part, price in prices.items():
        if part not in _PARTS:
            raise unknown("price", part, _PARTS, "prices")
        if not isinstance(price, int | float) or not 0 <= price < math.inf:
            raise InputError(f"prices are US dollars a million tokens; got {part} = {price!r}.")
    if not {"input", "output"} <= set(prices):
        raise InputError("prices needs both `input` and `output`, in US dollars a million tokens.")


def own_price(prices: Mapping[str, float], tokens: Tokens) -> float:
    """Cached tokens with no price of their own cost as much as other input."""
    uncached = tokens._replace(input=tokens.input - tokens.cache_read - tokens.cache_write)
    rates = (prices.get(part, prices["input"]) for part in _PARTS)
    return sum(rate * count for rate, count in zip(rates, uncached, strict=True)) / 1e6


@lru_cache(maxsize=8192)
def list_price(provider: str, model: str, tokens: Tokens, tier: str | None) -> float | None:
    """US dollars, or None for a model with no known price."""
    if (provider, model) in _unpriced:
        return None
    from genai_prices import Usage, calc_price

    try:
        usage = Usage(
            input_tokens=tokens.input,
            output_tokens=tokens.output,
            cache_read_tokens=tokens.cache_read or None,
            cache_write_tokens=tokens.cache_write or None,
        )
        context = {"service_tier": tier} if tier else None
        price = calc_price(usage, model, provider_id=provider, price_context=context)
        return float(price.total_price)
    except LookupError:
        _unpriced.add((provider, model))
    except ValueError:  # counts that do not add up
        pass
    return None

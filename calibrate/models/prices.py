"""What a call costs at the vendor's list price."""

from functools import lru_cache

_unpriced: set[tuple[str, str]] = set()


@lru_cache(maxsize=8192)
def list_price(
    provider: str, model: str, input_tokens: int, output_tokens: int, read: int, written: int
) -> float | None:
    """US dollars, or None for a model with no known price. `input_tokens` includes cached ones."""
    if (provider, model) in _unpriced:
        return None
    from genai_prices import Usage, calc_price

    usage = Usage(
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cache_read_tokens=read or None,
        cache_write_tokens=written or None,
    )
    try:
        return float(calc_price(usage, model, provider_id=provider).total_price)
    except LookupError:
        _unpriced.add((provider, model))
    except ValueError:  # counts that do not add up
        pass
    return None

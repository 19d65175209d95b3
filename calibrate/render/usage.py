"""What a run called, reused and cost, in words and as JSON."""

import time
from datetime import UTC, datetime

from calibrate.core.usage import Usage
from calibrate.render.text import count, dollars
from calibrate.render.view import Json


def usage_lines(usage: Usage | None) -> list[str]:
    if usage is None:
        return []
    lines = []
    if usage.requests:
        extras = {"retried": usage.retries, "after an unreadable reply": usage.asked_again}
        said = count(usage.requests, "request")
        if extra := ", ".join(f"{n:,} {what}" for what, n in extras.items() if n):
            said += f" ({extra})"
        if usage.input_tokens or usage.output_tokens:
            said += f", {usage.input_tokens:,} tokens in and {usage.output_tokens:,} out"
        lines.append(f"{said}, {dollars(usage.cost_usd)}.")
    if usage.oldest_stored is not None:
        lines.append(
            f"Reused {count(usage.from_store, 'stored reply', 'stored replies')}, the oldest from "
            f"{_age(usage.oldest_stored)} ago; --fresh measures again."
        )
    return lines


def usage_data(usage: Usage | None) -> Json | None:
    if usage is None:
        return None
    oldest = usage.oldest_stored and datetime.fromtimestamp(usage.oldest_stored, UTC)
    return usage.to_record() | {
        "oldest_stored": oldest.isoformat(timespec="seconds") if oldest else None,
        "models": sorted(name for names in usage.models.values() for name in names),
    }


def _age(moment: float) -> str:
    seconds = max(0.0, time.time() - moment)
    units = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))
    name, length = next((unit for unit in units if seconds >= unit[1]), units[-1])
    return count(int(seconds // length), name)

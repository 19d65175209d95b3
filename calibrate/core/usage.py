"""What a run's samples cost, and where they came from."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from calibrate.core.ask import Reply
from calibrate.core.errors import listing
from calibrate.core.identity import pinned
from calibrate.core.verdict import Note

_COUNTS = (
    *("requests", "from_store", "retries", "asked_again", "input_tokens", "output_tokens"),
    *("replies", "reply_seconds", "repeated_responses", "with_logprobs", "without_logprobs"),
    "unmeasured",
)
_COSTS = ("cost_usd", "reply_usd")
_FLAGS = ("schema_refused", "logprobs_refused")
_STORED = (*_COUNTS, *_COSTS, *_FLAGS, "oldest_stored", "models", "stopped_by")
_STARTS_ANEW = "Give the judge a `version`, and its runs go on from where they stopped."


class UnitCost(NamedTuple):
    """For a verdict with all its calls, in both orders if it is of a pair. None where unknown."""

    usd_per_1000: float | None = None
    seconds: float | None = None


@dataclass
class Usage:
    """Counts for one judge in one run. Tokens and cost cover the requests sent in that run."""

    requests: int = 0
    from_store: int = 0
    retries: int = 0
    """Requests sent again after a transport error."""
    asked_again: int = 0
    """Requests sent again after a reply that could not be read."""
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0
    """None once any reply's price is unknown."""
    replies: int = 0
    """Replies read, whether new or stored. The next two figures are their totals."""
    reply_seconds: float = 0.0
    reply_usd: float | None = 0.0
    oldest_stored: float | None = None
    """When the oldest reused reply arrived, in seconds since the epoch."""
    models: dict[str, set[str]] = field(default_factory=dict)
    """For each model asked, the names of the models that answered."""
    repeated_responses: int = 0
    """Repeats that came back with an earlier repeat's response id, as from a proxy's cache."""
    schema_refused: bool = False
    """Whether the provider refused structured output, so that plain text was read instead."""
    logprobs_refused: bool = False
    """Whether the provider refused logprobs, so that requests were sent again without."""
    with_logprobs: int = 0
    without_logprobs: int = 0
    """Of the replies for which a metric asked for logprobs, how many had them and how many not."""
    unmeasured: int = 0
    """Measurements that a budget left unmade. With any, the run is inconclusive."""
    stopped_by: str | None = None
    """Which budget that was, in words."""
    seeded: bool = False
    """Whether a model was given a fixed seed."""
    starts_anew: bool = False
    """Whether the judge is code with no version, whose next run reuses none of this one."""
    cached_tokens: int = 0
    """Of the input tokens, how many the provider read from its prompt cache."""
    cache_saved_usd: float = 0.0
    """What the prompt cache took off the list price, net of what its writes cost."""

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Usage":
        models = {asked: set(names) for asked, names in record["models"].items()}
        return replace(cls(**record), models=models)

    def to_record(self) -> dict[str, Any]:
        """As it is stored, in JSON values."""
        return pinned(self, _STORED) | {"models": self.answered_as}

    def paid_for(self, reply: Reply) -> None:
        self.input_tokens += reply.input_tokens or 0
        self.output_tokens += reply.output_tokens or 0
        self.cost_usd = _known_sum(self.cost_usd, reply.cost_usd)
        self.cached_tokens += reply.details.get("cache_read", 0)
        self.cache_saved_usd += reply.details.get("cache_saved_usd", 0.0)

    def read(self, reply: Reply, seconds: float) -> None:
        self.replies += 1
        self.reply_seconds += seconds
        # At list price, so that a judge does not look cheaper for having been repeated.
        listed = _known_sum(reply.cost_usd, reply.details.get("cache_saved_usd", 0.0))
        self.reply_usd = _known_sum(self.reply_usd, listed)

    def add(self, other: "Usage") -> None:
        """Count another run's samples in with these."""
        for name in (*_COUNTS, *_COSTS, "cached_tokens", "cache_saved_usd"):
            setattr(self, name, _known_sum(getattr(self, name), getattr(other, name)))
        for name in (*_FLAGS, "seeded", "stopped_by"):
            setattr(self, name, getattr(self, name) or getattr(other, name))
        times = filter(None, (self.oldest_stored, other.oldest_stored))
        self.oldest_stored = min(times, default=None)
        for asked, names in other.models.items():
            self.models.setdefault(asked, set()).update(names)

    def per_verdict(self, verdicts: float) -> UnitCost:
        """What a verdict cost, if the replies that were read gave so many."""
        if not (self.replies and verdicts):
            return UnitCost()
        usd = None if self.reply_usd is None else 1000 * self.reply_usd / verdicts
        return UnitCost(usd, self.reply_seconds / verdicts)

    @property
    def answered_as(self) -> dict[str, list[str]]:
        return {asked: sorted(names) for asked, names in self.models.items()}

    @property
    def repeats_alike(self) -> bool:
        """Whether a fixed seed or a proxy's cache keeps the repeats from showing any jitter."""
        return self.seeded or self.repeated_responses > 0

    @property
    def doubts(self) -> list[str]:
        """Why these samples cannot be relied on, whatever their scores. Usually empty."""
        found = []
        if self.unmeasured:
            found.append(
                f"Stopped at {self.stopped_by}, with {self.unmeasured:,} left to measure. "
                + (_STARTS_ANEW if self.starts_anew else "The same command goes on from here.")
            )
        if self.mixed_models:
            found.append(
                f"Different models answered: {listing(self.mixed_models)}. "
                "Measure again with --fresh."
            )
        return found

    @property
    def notes(self) -> list[Note]:
        """Where the model was not used as the metric meant it to be."""
        found = []
        if self.schema_refused:
            text = "The provider refused structured output, so plain text was read instead."
            found.append(Note("schema_refused", text))
        if self.without_logprobs:
            asked = self.with_logprobs + self.without_logprobs
            why = ", which the provider refused" if self.logprobs_refused else ""
            text = (
                f"{self.without_logprobs:,} of {asked:,} replies came without logprobs{why}, so "
                "their scores are not weighted."
            )
            found.append(Note("no_logprobs", text))
        return found

    @property
    def mixed_models(self) -> list[str]:
        """The models that answered under one name, where there was more than one."""
        return sorted(name for names in self.models.values() if len(names) > 1 for name in names)


def total(usages: Iterable[Usage]) -> Usage:
    whole = Usage()
    for usage in usages:
        whole.add(usage)
    return whole


def _known_sum(one: float | None, other: float | None) -> float | None:
    return None if one is None or other is None else one + other

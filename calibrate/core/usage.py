"""What a run's samples cost, and where they came from."""

from dataclasses import dataclass, field

from calibrate.core.ask import Reply
from calibrate.core.errors import listing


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

    def paid_for(self, reply: Reply) -> None:
        self.input_tokens += reply.input_tokens or 0
        self.output_tokens += reply.output_tokens or 0
        known = self.cost_usd is not None and reply.cost_usd is not None
        self.cost_usd = (self.cost_usd or 0.0) + (reply.cost_usd or 0.0) if known else None

    def read(self, reply: Reply, seconds: float) -> None:
        self.replies += 1
        self.reply_seconds += seconds
        known = self.reply_usd is not None and reply.cost_usd is not None
        self.reply_usd = (self.reply_usd or 0.0) + (reply.cost_usd or 0.0) if known else None

    @property
    def doubts(self) -> list[str]:
        """Why these samples cannot be relied on, whatever their scores. Usually empty."""
        found = []
        if self.unmeasured:
            found.append(
                f"Stopped at {self.stopped_by}, with {self.unmeasured:,} left to measure. "
                "The same command goes on from here."
            )
        if self.mixed_models:
            found.append(
                f"Different models answered: {listing(self.mixed_models)}. "
                "Measure again with --fresh."
            )
        return found

    @property
    def notes(self) -> list[str]:
        """Where the model was not used as the metric meant it to be."""
        found = []
        if self.schema_refused:
            found.append("The provider refused structured output, so plain text was read instead.")
        if self.without_logprobs:
            asked = self.with_logprobs + self.without_logprobs
            found.append(
                f"{self.without_logprobs:,} of {asked:,} replies came without logprobs"
                f"{', which the provider refused' * self.logprobs_refused}, so their scores are "
                "not weighted."
            )
        return found

    @property
    def mixed_models(self) -> list[str]:
        """The models that answered under one name, where there was more than one."""
        return sorted(name for names in self.models.values() if len(names) > 1 for name in names)

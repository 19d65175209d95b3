"""The seam between a metric and a model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeVar

T = TypeVar("T")

Stop = Literal["done", "truncated", "refused", "empty"]


@dataclass(frozen=True, slots=True)
class Request:
    """One question for a model. All of it is part of the key of the stored reply."""

    prompt: str
    system: str = ""
    schema: Mapping[str, Any] | None = None
    """The JSON Schema that the reply should follow, for a model that can be held to one."""
    choices: tuple[str, ...] = ()
    """The only possible answers, for a model that picks one instead of writing."""
    hypothesis: str | None = None
    """For an entailment classifier: the claim to test against the prompt."""
    logprobs: bool = False
    """Whether to ask for `Reply.tokens`, of a model that offers them."""

    @property
    def text(self) -> str:
        """The request as one prompt, for a model that has no system message."""
        return f"{self.system}\n\n{self.prompt}" if self.system else self.prompt


@dataclass(frozen=True, slots=True)
class Reply:
    """What a model answered. Token counts and cost are None where they are not known."""

    text: str
    stop: Stop = "done"
    model: str = ""
    """The model that the provider says answered, which an alias may change over time."""
    id: str = ""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    details: Mapping[str, Any] = field(default_factory=dict)

    @property
    def tokens(self) -> Sequence[tuple[str, Mapping[str, float]]]:
        """Each token written, with the log probability of the likeliest tokens in its place."""
        tokens: Sequence[tuple[str, Mapping[str, float]]] = self.details.get("tokens", ())
        return tokens


class Ask(Protocol):
    """A metric's only way to a model. It does the storing, retrying and counting."""

    async def __call__(self, request: Request, read: Callable[[Reply], T], model: Any = None) -> T:
        """Send `request`, and return what `read` makes of the reply.

        It goes to the metric's own model, or to `model`, which is one of its `models`.

        `read` sees only complete replies. It raises `NoVerdictError` for one that it cannot
        read, and the model is then asked again. Asking the same thing twice in one measurement
        gives two independent samples.
        """

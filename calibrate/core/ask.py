"""What passes between a metric and a model: `Request`, `Reply` and the `Ask` function."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeVar

T = TypeVar("T")

Stop = Literal["done", "truncated", "refused", "empty"]
Message = Mapping[str, Any]
"""A chat message as the provider takes it: a `role`, and `content` as text or a list of parts."""


@dataclass(frozen=True, slots=True)
class Request:
    """One request to a model. A stored reply is reused only if every field is the same.

    Args:
        prompt: The user message.
        system: The system message.
        schema: The JSON Schema that the reply should follow, if the model supports one.
        choices: The only possible answers, for a model that picks one instead of writing.
        hypothesis: For an entailment classifier, the claim to test against the prompt.
        logprobs: Whether to ask for `Reply.tokens`, if the model offers log probabilities.
        messages: A whole conversation, sent exactly as given in place of `system` and `prompt`.

    Example:
        >>> print(Request("Thanks for waiting!", system="Is this polite?").text)
        Is this polite?
        <BLANKLINE>
        Thanks for waiting!
    """

    prompt: str = ""
    system: str = ""
    schema: Mapping[str, Any] | None = None
    choices: tuple[str, ...] = ()
    hypothesis: str | None = None
    logprobs: bool = False
    messages: tuple[Message, ...] = ()

    @property
    def text(self) -> str:
        """The request as one prompt, for a model that has no system message."""
        if self.messages:
            return "\n\n".join(map(message_text, self.messages))
        return f"{self.system}\n\n{self.prompt}" if self.system else self.prompt

    @property
    def images(self) -> list[str]:
        """The data URL or web address of each image in `messages`, in order."""
        contents = (one["content"] for one in self.messages if isinstance(one.get("content"), list))
        return [image for parts in contents for part in parts if (image := image_in(part))]


def image_in(part: Mapping[str, Any]) -> str | None:
    """The image of a message's part, which has the form that OpenAI's chat API takes."""
    given = part.get("image_url") if part.get("type") == "image_url" else None
    return given.get("url") if isinstance(given, Mapping) else given


def message_text(message: Message) -> str:
    """The text of a message, without any of its parts that are not text."""
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


@dataclass(frozen=True, slots=True)
class Reply:
    """A model's answer to one request.

    Args:
        text: What the model wrote.
        stop: Why it stopped: `done`, `truncated`, `refused` or `empty`. Only a reply that is `done`
            can give a verdict.
        model: The model that the provider says answered, which can change behind an alias.
        id: The provider's id for the response.
        input_tokens: The number of tokens read, or None if that is unknown.
        output_tokens: The number of tokens written, or None if that is unknown.
        cost_usd: The cost in US dollars, or None if that is unknown.
        details: Anything else from the provider, as JSON-like values.

    Example:
        >>> Reply("yes", input_tokens=120, output_tokens=1).stop
        'done'
    """

    text: str
    stop: Stop = "done"
    model: str = ""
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
    """The function through which a metric calls a model. It stores, retries and counts each call.

    You never build one: `Metric.measure` receives it as `ask`.

    Example:
        >>> from calibrate import Case, JudgedMetric, Score, assert_test
        >>> class Polite(JudgedMetric):
        ...     async def measure(self, case, ask):
        ...         request = Request(case.actual_output, system="Is this polite? Say yes or no.")
        ...         return await ask(request, lambda reply: Score(float(reply.text == "yes")))
        >>> assert_test(Case(actual_output="Thanks!"), [Polite(model=lambda prompt: "yes")]).outcome
        'passed'
    """

    async def __call__(self, request: Request, read: Callable[[Reply], T], model: Any = None) -> T:
        """Send a request and parse its reply.

        Sending the same request twice in one measurement gives two independent samples.

        Args:
            request: What to send.
            read: Parses the reply, and is given only complete ones. If it raises `NoVerdictError`,
                the model is asked again.
            model: Which of the metric's `models` to ask. By default it is the metric's own.

        Returns:
            What `read` returned.

        Raises:
            NoVerdictError: No attempt gave a reply that could be read.
        """

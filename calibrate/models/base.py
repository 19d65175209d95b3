"""`JudgeModel`, the base class of every judge model, and a Python function as one."""

import json
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from calibrate.core.ask import Reply, Request
from calibrate.core.code import call, code_definition, code_name
from calibrate.core.identity import digest
from calibrate.core.redaction import hidden, holds_secret

Send = Callable[[Request], Awaitable[Reply]]


class JudgeModel(ABC):
    """The base class of judge models. To add one, subclass it and write `complete`, async or sync.

    Attributes:
        version: Replies are stored and reused only if this is set. Change it whenever the model's
            behaviour changes.
        timeout: The seconds after which a request is sent again. If it is set, the number of
            concurrent requests also rises by itself.

    Example:
        >>> class Agreeable(JudgeModel):
        ...     version = "1"
        ...     async def complete(self, request):
        ...         return Reply("yes")
        >>> Agreeable().label
        'Agreeable'
    """

    version: str | None = None
    timeout: float | None = None

    @abstractmethod
    async def complete(self, request: Request) -> Reply:
        """Send one request once, without retrying.

        Args:
            request: What to send. `request.text` is all of it as one prompt.

        Returns:
            The model's reply.

        Raises:
            TransientError: To have the request sent again.
            NoVerdictError: To record an error for this call alone.
            ProviderError: To stop the run.
        """

    @property
    def label(self) -> str:
        """The model's name in reports."""
        return type(self).__name__

    @property
    def constrained_choice(self) -> bool:
        """Whether it picks one of `Request.choices` instead of writing a reply."""
        return False

    @property
    def sees_images(self) -> bool:
        """Whether it reads `Request.images`. If not, a case whose prompt has any is an error."""
        return False

    @property
    def offers_logprobs(self) -> bool:
        """Whether `Request.logprobs` can fill `Reply.tokens`."""
        return False

    @property
    def max_concurrency(self) -> int | None:
        """The most calls that it can usefully work on at once."""
        return None

    @property
    def route(self) -> Hashable:
        """Models with the same route share their limits on concurrency and rate."""
        return self.label

    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        """What a call of this size costs in US dollars, or None if that is unknown."""
        return None

    def definition(self) -> dict[str, Any] | None:
        """All that can change a reply, found without a key or a download. None if unknowable."""
        if (code := code_definition(type(self), self.version)) is None:
            return None
        # Instances with different settings must not share replies. They are read only once, so
        # that a counter which the model keeps does not change it midway.
        settings = self.__dict__.setdefault("_settings", _plain_attributes(self))
        return {**code, "settings": settings} if settings else code

    def identity(self) -> dict[str, Any] | None:
        """What stored replies are filed under: the definition, and anything resolved since."""
        return self.definition()

    def check(self) -> None:  # noqa: B027
        """Raise `ProviderError` if a call is sure to fail, as it is without a key."""

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Send]:
        """Hold whatever a run's calls share. The engine enters it at the first call it needs."""
        yield partial(call, self.complete)


def _plain_attributes(model: JudgeModel) -> str:
    """A hash of the public attributes that are JSON. They may hold a key, so none is kept."""
    found = {}
    for name, value in vars(model).items():
        safe = hidden({name: value})[name] if isinstance(value, str | dict) else value
        if not name.startswith("_") and not holds_secret(name, value):
            with suppress(TypeError, ValueError):
                found[name] = digest(safe)
    return digest(found) if found else ""


@dataclass(frozen=True)
class FunctionModel(JudgeModel):
    """A Python function as a judge model. A function passed as `model` becomes one of these.

    Args:
        function: Takes the prompt and returns text, a dict (read as JSON) or a `Reply`. It may be
            sync or async.
        version: Replies are stored and reused only with a version, given here or as an attribute of
            the function. Change it whenever the function's behaviour changes.

    Example:
        >>> def agreeable(prompt):
        ...     return "yes"
        >>> FunctionModel(agreeable, version="1").label
        'python:agreeable'
    """

    function: Callable[[str], Any]
    version: str | None = None

    @property
    def label(self) -> str:
        return f"python:{code_name(self.function)}"

    @property
    def route(self) -> Hashable:
        return id(self.function)

    def definition(self) -> dict[str, Any] | None:
        version = self.version or getattr(self.function, "version", None)
        return code_definition(self.function, version)

    async def complete(self, request: Request) -> Reply:
        answer = await call(self.function, request.text)
        if isinstance(answer, Reply):
            return answer
        if isinstance(answer, Mapping):
            return Reply(json.dumps(dict(answer)))
        return Reply("" if answer is None else str(answer))

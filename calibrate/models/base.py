"""What the engine needs of a judge model."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

from calibrate.core.ask import Reply, Request
from calibrate.core.code import code_definition

Send = Callable[[Request], Awaitable[Reply]]


class JudgeModel(ABC):
    """A model that judges. To add one, subclass this and write `complete`.

    Its replies are stored and reused only if it declares a `version`, which you change whenever
    its behaviour does.

    >>> class Agreeable(JudgeModel):
    ...     async def complete(self, request):
    ...         return Reply("yes")
    """

    version: str | None = None

    @abstractmethod
    async def complete(self, request: Request) -> Reply:
        """Send one request, once.

        Raise `TransientError` to have it sent again, `NoVerdictError` to record an error for
        this call alone, or `ProviderError` to stop the run.
        """

    @property
    def label(self) -> str:
        """The model's name in reports."""
        return type(self).__name__

    @property
    def picks(self) -> bool:
        """Whether it picks one of `Request.choices` instead of writing a reply."""
        return False

    @property
    def offers_logprobs(self) -> bool:
        """Whether `Request.logprobs` can fill `Reply.tokens`."""
        return False

    @property
    def max_concurrency(self) -> int | None:
        """The most calls that it can usefully work on at once."""
        return None

    def definition(self) -> dict[str, Any] | None:
        """All that can change a reply, found without a key or a download. None if unknowable."""
        return code_definition(type(self), self.version)

    def identity(self) -> dict[str, Any] | None:
        """What stored replies are filed under: the definition, and anything resolved since."""
        return self.definition()

    def check(self) -> None:  # noqa: B027
        """Raise `ProviderError` if a call is sure to fail, as it is without a key."""

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Send]:
        """Hold whatever a run's calls share. The engine enters it at the first call it needs."""
        yield self.complete

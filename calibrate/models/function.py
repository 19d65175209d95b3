"""A Python function as a judge model."""

import json
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

from calibrate.core.ask import Reply, Request
from calibrate.core.code import call, code_definition, code_name
from calibrate.models.base import JudgeModel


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

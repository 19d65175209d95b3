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
    """A function from a prompt to text, sync or async.

    It is called afresh in every run unless it has a `version`, given here or as an attribute
    of the function.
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

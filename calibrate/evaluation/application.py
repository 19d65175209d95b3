"""Calling the application under test."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from calibrate.core.case import Case
from calibrate.core.code import call, code_name
from calibrate.core.errors import InputError
from calibrate.tracing.current import Trace
from calibrate.tracing.spans import inside
from calibrate.tracing.values import joined, plain, scored_text

FILLS = ("actual_output", "retrieval_context", "tools_called", "turns", "alternative_output")
"""The fields that an application may supply."""
_MOST_VALUES = 10_000_000


@dataclass(frozen=True)
class Attempt:
    """One call of the application: its trace, and the fields that it returned or what it raised."""

    trace: Trace
    fields: Mapping[str, Any] = field(default_factory=dict)
    error: Exception | None = None


class Application:
    """A function of a case's input; or of the whole case, if its parameter is named `case`."""

    def __init__(self, function: Callable[..., Any], concurrency: int) -> None:
        try:
            signature = inspect.signature(function)
            first = signature.parameters[next(iter(signature.bind(None).arguments))]
        except (TypeError, ValueError):
            raise InputError(
                f"app is a function of one argument, the input; got {code_name(function)}."
            ) from None
        self.function = function
        self.takes_case = first.name == "case" or first.annotation in (Case, "Case")
        self._slots = asyncio.Semaphore(concurrency)

    async def attempt(self, case: Case) -> Attempt:
        async with self._slots:
            trace = Trace(case.id)
            try:
                with inside(trace, None):
                    answer = await call(self.function, case if self.takes_case else case.input)
                    return Attempt(trace, _fields(await call(_drained, answer)))
            except Exception as error:
                return Attempt(trace, error=error)


async def _drained(answer: Any) -> Any:
    """A streamed answer, whole."""
    if isinstance(answer, AsyncIterator):
        chunks = [chunk async for chunk in answer]
    elif isinstance(answer, Iterator):
        chunks = await asyncio.to_thread(list, answer)
    else:
        return answer
    return _required(joined(plain(chunks, _MOST_VALUES)), chunks)


def _fields(answer: Any) -> dict[str, Any]:
    if isinstance(answer, Case):
        return answer.content(FILLS)
    copy = plain(answer, _MOST_VALUES)
    if isinstance(copy, dict) and ("actual_output" in copy or "turns" in copy):
        fields = {name: copy[name] for name in FILLS if name in copy}
        _required(scored_text({**fields, "tools_called": None}), answer)
        return fields
    return {} if answer is None else {"actual_output": _required(scored_text(copy), answer)}


def _required(text: str | None, answer: object) -> str:
    if text is None:
        raise TypeError(f"its answer has no form as text or JSON: {answer!r:.100}")
    return text

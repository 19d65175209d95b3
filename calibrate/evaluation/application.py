"""Calling the application under test, and reading the cases that lie in its trace."""

import asyncio
import inspect
import os
import sysconfig
import traceback
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from calibrate.core import code
from calibrate.core.case import CONTENT, Case
from calibrate.core.errors import InputError, NoVerdictError
from calibrate.metrics.base import Metric
from calibrate.tracing.current import Trace
from calibrate.tracing.spans import METRIC, Span, inside
from calibrate.tracing.values import TEXT_KEYS, as_text, joined, plain, scored_text

FILLS = ("actual_output", "retrieval_context", "tools_called", "turns", "alternative_output")
"""The fields that an application may supply."""
_MOST_VALUES = 10_000_000

_INHERITED = ("expected_output", "context", "expected_tools", "retrieval_context")


@dataclass(frozen=True)
class Attempt:
    """One call of the application: its trace, and the fields that it returned or what it raised."""

    trace: Trace
    fields: Mapping[str, Any] = field(default_factory=dict)
    error: Exception | None = None
    returned_none: bool = False


class Application:
    """A function of a case's input; or of the whole case, if its parameter is named `case`."""

    def __init__(self, function: Callable[..., Any], concurrency: int) -> None:
        try:
            signature = inspect.signature(function)
            first = signature.parameters[next(iter(signature.bind(None).arguments))]
        except (TypeError, ValueError):
            raise InputError(
                f"app is a function of one argument, the input; got {code.code_name(function)}."
            ) from None
        self.function = function
        self.takes_case = first.name == "case" or first.annotation in (Case, "Case")
        self._slots = asyncio.Semaphore(concurrency)

    async def attempt(self, case: Case) -> Attempt:
        async with self._slots:
            trace = Trace(case.id)
            try:
                with inside(trace, None):
                    answer = await code.call(self.function, case if self.takes_case else case.input)
                    fields = _fields(await code.call(_drained, answer))
                    return Attempt(trace, fields, returned_none=answer is None)
            except Exception as error:
                return Attempt(trace, error=error)


def failure(error: Exception) -> str:
    """What the application raised, and the last line of its own code that the error passed."""
    said = f"the application raised {type(error).__name__}: {error}"
    paths = sysconfig.get_paths()
    others = (paths["stdlib"], paths["purelib"], f"{Path(__file__).parents[1]}{os.sep}", "<")
    frames = traceback.extract_tb(error.__traceback__)
    if not (own := [frame for frame in frames if not frame.filename.startswith(others)]):
        return said
    file = Path(own[-1].filename)
    file = file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else Path(file.name)
    return f"{said} (at {file}:{own[-1].lineno})"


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
        return answer.model_dump(mode="json", include=set(FILLS), exclude_none=True)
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


def within(calls: Iterable[Span]) -> Iterator[Span]:
    """These calls of the application and all that they made, without the judging of them."""
    for call in calls:
        if call.type != METRIC:
            yield call
            yield from within(call.children)


def observed(calls: Sequence[Span]) -> dict[str, Any]:
    """The fields of a case that these outermost calls show."""
    if not calls:
        return {}
    spans = sorted(within(calls), key=lambda span: span.started_at)
    fields: dict[str, Any] = {"actual_output": _answer(calls[-1])}
    if tools := [span for span in spans if span.type == "tool"]:
        fields["tools_called"] = [
            {"name": tool.name, "arguments": tool.input, "output": tool.error or tool.output}
            for tool in tools
        ]
    # A retriever inside another, as under a reranker, is the outer one's business.
    retrievers = [span for span in spans if span.type == "retriever"]
    inner = {id(span) for one in retrievers for span in within(one.children)}
    if retrievers := [span for span in retrievers if id(span) not in inner]:
        fields["retrieval_context"] = _passages(*retrievers)
    return fields


def component_case(span: Span, whole: Case, metrics: Iterable[Metric]) -> Case:
    """What a component's metrics score: its own input and output, and what `whole` expects."""
    texts = [value for value in span.input.values() if isinstance(value, str)]
    fields = {
        **{name: getattr(whole, name) for name in _INHERITED},
        "input": texts[0] if texts else as_text(span.input),
        **observed([span]),
        **span.case,
        "actual_output": _answer(span),
        **({"retrieval_context": _passages(span)} if "retrieval_context" in span.case else {}),
    }
    return completed(updated(whole, dict.fromkeys(CONTENT) | fields), [span], metrics)


def answered(
    case: Case, calls: Sequence[Span], returned: Mapping[str, Any], metrics: Iterable[Metric]
) -> Case:
    """The case with the application's new answer. Nothing of an earlier answer is left in it."""
    stale: dict[str, Any] = {"actual_output": None, "tools_called": None}
    asks = [at for at, turn in enumerate(case.turns or ()) if turn.role == "user"]
    if case.turns and asks and case.turns[asks[-1]].content == case.input:
        stale["turns"] = case.turns[: asks[-1] + 1]  # a recorded trace holds its answer there too
    if "turns" not in returned and any(turn.tools_called for turn in case.turns or ()):
        stale["tools_called"] = []
    return completed(updated(case, stale | observed(calls) | dict(returned)), calls, metrics)


def completed(case: Case, calls: Sequence[Span], metrics: Iterable[Metric]) -> Case:
    """The case, with the fields that it lacks read from the calls."""
    case = filled(case, observed(calls))
    # A trace with no tool in it shows that none was called.
    if calls and any("tools_called" in metric.missing(case) for metric in metrics):
        return filled(case, {"tools_called": []})
    return case


def asked_in(case: Case, calls: Sequence[Span]) -> Case:
    """The case, with the question and the answer that it lacks read from the calls."""
    calls = [call for call in calls if call.type != METRIC]
    texts = (value for call in calls for value in call.input.values() if isinstance(value, str))
    if case.input is None:
        case = updated(case, {"id": "", "input": next(texts, None)})
    return filled(case, observed(calls))


def filled(case: Case, fields: Mapping[str, Any]) -> Case:
    """The case, with those of `fields` that it lacks."""
    return updated(case, {key: new for key, new in fields.items() if getattr(case, key) is None})


def updated(case: Case, fields: Mapping[str, Any]) -> Case:
    try:
        return Case.model_validate({**vars(case), **fields}) if fields else case
    except ValidationError as error:
        first = error.errors()[0]
        said = f"{first['loc'][0]}: {first['msg']}; got {first['input']!r:.60}"
        raise NoVerdictError("bad_field", said) from None


def is_about(case: Case, call: Span) -> bool:
    """Whether a call was given the case's input."""
    return case.input is not None and case.input in call.input.values()


def calls_about(case: Case, calls: Sequence[Span]) -> list[Span]:
    """The outermost calls that concern a case. Of a function that was given its input, only one."""
    asked = {call.name: call for call in calls if call.type != "tool" and is_about(case, call)}
    return [call for call in calls if asked.get(call.name, call) is call]


def by_question(calls: Sequence[Span]) -> list[list[Span]]:
    """Outermost calls in groups. A second call of a function, other than a tool, begins another."""
    groups: list[list[Span]] = [[]]
    for call in calls:
        if call.type != "tool" and any(call.name == earlier.name for earlier in groups[-1]):
            groups.append([])
        groups[-1].append(call)
    return groups


def _answer(span: Span) -> str | None:
    output = span.case.get("actual_output", span.output)
    if isinstance(output, dict) and "actual_output" in output:
        output = output["actual_output"]
    elif isinstance(output, list) and span.attributes.get("streamed"):
        return joined(output)
    return scored_text(output)


def _passages(*spans: Span) -> list[str | None] | None:
    """None where one of them has no text that could be copied."""
    found = (span.case.get("retrieval_context", span.output) for span in spans)
    items = (item for one in found for item in (one if isinstance(one, list) else [one]))
    texts = [scored_text(_text_in(item)) for item in items if item is not None]
    return None if None in texts else texts


def _text_in(item: Any) -> Any:
    keys = [key for key in TEXT_KEYS if isinstance(item, dict) and key in item]
    return item[keys[0]] if keys else item

"""The decorator that makes a function's calls into spans."""

import inspect
from collections.abc import AsyncGenerator, Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import wraps
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, cast, overload

from calibrate.core.ask import Ask
from calibrate.core.errors import InputError, unknown
from calibrate.tracing import current, spans
from calibrate.tracing.values import plain

if TYPE_CHECKING:
    from calibrate.core.case import Case

F = TypeVar("F", bound=Callable[..., Any])

MOST_SPANS = 10_000
"""Past this many in one trace, only calls that have metrics are recorded."""

_NOWHERE = nullcontext()


class _Metric(Protocol):
    """A `Metric`, which this package cannot import because it lies below metrics."""

    def measure(self, case: "Case", ask: Ask) -> object: ...


_Metrics = Sequence[_Metric | Callable[["Case"], object]]


class _Call:
    """One recorded call. The span is current only while its code runs, not between its yields."""

    def __init__(self, trace: current.Trace, span: spans.Span) -> None:
        self.trace, self.span = trace, span

    @contextmanager
    def step(self) -> Iterator[None]:
        try:
            with spans.inside(self.trace, self.span):
                yield
        except (StopIteration, StopAsyncIteration, GeneratorExit):
            self.span.end()
            raise
        except BaseException as error:
            self.span.end(error)
            raise

    def returned(self, value: Any) -> Any:
        self.span.output = plain(value)
        self.span.end()
        return value

    def yielded(self, value: Any) -> None:
        self.span.output = self.span.output or []
        self.span.output.append(plain(value))
        self.span.attributes["streamed"] = True


_Begin = Callable[[tuple[Any, ...], dict[str, Any]], _Call | None]


@overload
def observe(function: F, /) -> F: ...
@overload
def observe(
    *, type: str = ..., name: str | None = ..., metrics: _Metrics = ...
) -> Callable[[F], F]: ...
def observe(
    function: F | None = None,
    /,
    *,
    type: str = "function",
    name: str | None = None,
    metrics: _Metrics = (),
) -> F | Callable[[F], F]:
    """Record each call of a function as a span during a test or an evaluation, and score it.

    At any other time the function is simply called, and nothing is kept.

    Args:
        function: A function, method or generator, sync or async. Leave it out to give options.
        type: The kind of component. A `retriever` supplies a case's `retrieval_context`, and a
            `tool` its `tools_called`. `metric` and `model` are reserved for judges.
        name: The span's name. By default it is the function's.
        metrics: Metrics, or functions of a case, that score each call's own input and output.

    Returns:
        The wrapped function, or a decorator if `function` is left out.

    Raises:
        InputError: The type is reserved, or `metrics` is not a list or a tuple.

    Example:
        >>> @observe(type="tool")
        ... def lookup(order):
        ...     return "shipped"
        >>> lookup("A-17")
        'shipped'
    """
    if type in (spans.METRIC, spans.MODEL):
        raise InputError(f"the type {type!r} is kept for judges. For your own model, use 'llm'.")
    if not isinstance(metrics, list | tuple):
        raise InputError(f"metrics is a list; got {metrics!r:.60}.")
    if function is None:
        return lambda later: _observed(later, type, name, metrics)
    return _observed(function, type, name, metrics)


def update_span(case: "Case | None" = None, **fields: object) -> None:
    """From inside an observed function, set what its metrics score.

    It does nothing unless a test or an evaluation is recording the call.

    Args:
        case: A case whose content replaces what would be read from the call.
        **fields: Single fields of a `Case`, such as `retrieval_context`. They override `case`.

    Raises:
        InputError: The call is being recorded, and a name is not a field of `Case`.

    Example:
        >>> @observe
        ... def answer(question):
        ...     update_span(retrieval_context=["Refunds are open for 30 days."])
        ...     return "30 days"
        >>> answer("Refund window?")
        '30 days'
    """
    if (here := current.recording()) is None or here[1] is None:
        return
    from calibrate.core.case import CONTENT, Case

    for field in fields.keys() - Case.model_fields.keys():
        raise unknown("field", field, Case.model_fields, "update_span")
    given = case.model_dump(mode="json", include=set(CONTENT), exclude_none=True) if case else {}
    here[1].case |= given | plain(fields)


def _observed(function: F, kind: str, name: str | None, metrics: _Metrics) -> F:
    if isinstance(function, staticmethod | classmethod):
        return cast(F, type(function)(_observed(function.__func__, kind, name, metrics)))
    if not callable(function):
        raise InputError(f'write @observe or @observe(type="tool"); got {function!r:.60}.')
    label = name or str(getattr(function, "__name__", type(function).__name__))
    signature = inspect.signature(function)

    def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Call | None:
        if (here := current.recording()) is None:
            current.strays += bool(metrics)
            return None
        trace, parent = here
        if len(trace.spans) >= MOST_SPANS and not metrics:
            spans.root(trace).attributes["truncated"] = True
            return None
        span = spans.begin(trace, parent, label, kind)
        span.input, span.metrics = plain(_arguments(signature, args, kwargs)), metrics
        if parent is None:
            trace.calls.append(span)
        return _Call(trace, span)

    if inspect.isasyncgenfunction(function):
        wrapper: Callable[..., Any] = _async_generator(function, begin)
    elif inspect.isgeneratorfunction(function):
        wrapper = _generator(function, begin)
    elif inspect.iscoroutinefunction(function):
        wrapper = _coroutine(function, begin)
    else:
        wrapper = _function(function, begin)
    return cast(F, wraps(function)(wrapper))


def _arguments(
    signature: inspect.Signature, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, Any]:
    try:
        given = signature.bind(*args, **kwargs).arguments
    except TypeError:  # the call itself will say what is wrong
        return {"args": args, **kwargs}
    named: dict[str, Any] = {}
    for key, value in given.items():
        if signature.parameters[key].kind is inspect.Parameter.VAR_KEYWORD:
            named |= value
        elif key not in ("self", "cls"):
            named[key] = value
    return named


def _function(function: Callable[..., Any], begin: _Begin) -> Callable[..., Any]:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if (call := begin(args, kwargs)) is None:
            return function(*args, **kwargs)
        with call.step():
            result = function(*args, **kwargs)
        # Under another decorator, a coroutine or a generator function looks like a plain one.
        if inspect.iscoroutine(result):
            return _coroutine(lambda: result, lambda *_: call)()
        if inspect.isgenerator(result):
            return _generator(lambda: result, lambda *_: call)()
        if inspect.isasyncgen(result):
            return _async_generator(lambda: result, lambda *_: call)()
        return call.returned(result)

    return wrapper


def _coroutine(function: Callable[..., Any], begin: _Begin) -> Callable[..., Any]:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        if (call := begin(args, kwargs)) is None:
            return await function(*args, **kwargs)
        with call.step():
            return call.returned(await function(*args, **kwargs))

    return wrapper


def _generator(function: Callable[..., Any], begin: _Begin) -> Callable[..., Any]:
    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        inner = function(*args, **kwargs)
        if (call := begin(args, kwargs)) is None:
            return (yield from inner)
        advance, sent = inner.send, None
        while True:
            try:
                with call.step():
                    item = advance(sent)
            except StopIteration as stop:
                return stop.value
            call.yielded(item)
            try:
                advance, sent = inner.send, (yield item)
            except BaseException as error:
                advance, sent = inner.throw, error

    return wrapper


def _async_generator(function: Callable[..., Any], begin: _Begin) -> Callable[..., Any]:
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        inner, call = function(*args, **kwargs), begin(args, kwargs)
        advance, sent = inner.asend, None
        while True:
            step: AbstractContextManager[None] = _NOWHERE if call is None else call.step()
            try:
                with step:
                    item = await advance(sent)
            except StopAsyncIteration:
                return
            if call is not None:
                call.yielded(item)
            try:
                advance, sent = inner.asend, (yield item)
            except BaseException as error:
                advance, sent = inner.athrow, error

    return wrapper

"""What no file shows of a judge that was built in Python: the settings that its code holds."""

import dis
import inspect
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from enum import Enum
from functools import cached_property, lru_cache, partial
from pathlib import PurePath
from types import CodeType
from typing import Any

from calibrate.core.code import closure_of, code_name, is_users, parts_of
from calibrate.core.redaction import hidden

_DEEPEST = 6
_STORES = ("STORE_ATTR", "STORE_SUBSCR", "STORE_DEREF", "STORE_GLOBAL", "DELETE_SUBSCR")
_CHANGES = ("append", "extend", "insert", "add", "update", "setdefault", "pop", "remove", "clear")


def inner_values(code: Any) -> list[object]:
    """Its arguments, closures and attributes, and in a notebook or a script its globals.

    What the code itself changes, such as a counter or a cache, is no setting.
    """
    parts = parts_of(code)
    functions = [f for f in filter(inspect.isfunction, parts) if f.__name__ != "__init__"]
    # A method that only the user calls, such as a setter, changes a setting and no state.
    called = {"__call__", code_name(code), *(n for f in functions for n in f.__code__.co_names)}
    methods = {name for part in parts if inspect.isclass(part) for name in vars(part)}
    idle = methods - called
    changed = {n for f in functions if f.__name__ not in idle for n in _changed_by(f.__code__)}
    found = (_named(dict(_held(part)), changed, _DEEPEST) for part in parts)
    return [hidden(values) for values in found if values]


def _held(part: Any) -> Iterator[tuple[object, Any]]:
    if isinstance(part, partial):
        yield from (*part.keywords.items(), *enumerate(part.args))
    elif inspect.ismethod(part):
        yield "of", part.__self__
    elif inspect.isfunction(part):
        yield from (*closure_of(part).items(), *enumerate(part.__defaults__ or ()))
        yield from (part.__kwdefaults__ or {}).items()
        in_notebook = not getattr(sys.modules.get(part.__module__), "__file__", None)
        codes = list(_nested(part.__code__))
        if in_notebook or part.__module__ == "__main__":
            yield from ((name, part.__globals__.get(name)) for c in codes for name in c.co_names)
        if in_notebook:
            constants = [one for c in codes for one in c.co_consts if not inspect.iscode(one)]
            yield "source", repr([constants, [(c.co_code, c.co_names) for c in codes]])
    elif not inspect.isclass(part):
        yield "of", part


def _named(values: Mapping[Any, Any], changed: Collection[str], depth: int) -> dict[str, Any]:
    found = {str(k): _plain(v, changed, depth) for k, v in values.items() if k not in changed}
    return {name: value for name, value in found.items() if value not in (None, {})}


def _plain(value: Any, changed: Collection[str], depth: int) -> Any:
    """A value as JSON. What is opaque, such as a client, is None."""
    if isinstance(value, str | PurePath):
        return str(value)
    if isinstance(value, int | float | Enum):
        return repr(value)
    if not depth:
        return None
    if isinstance(value, Mapping):
        return {str(key): _plain(item, changed, depth - 1) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        items = [_plain(item, changed, depth - 1) for item in value]
        return items if isinstance(value, list | tuple) else sorted(items, key=repr)
    kind = type(value)
    if kind.__module__ != "builtins" and is_users(kind) and hasattr(value, "__dict__"):
        lazy = [k for k in vars(value) if isinstance(getattr(kind, k, None), cached_property)]
        return _named(vars(value), {*changed, *lazy}, depth - 1)
    return None


@lru_cache(maxsize=1024)
def _changed_by(code: CodeType) -> set[str]:
    """The last name in each expression that it changes: `calls` for `self.calls.append(1)`."""
    found = set[str]()
    for compiled in _nested(code):
        chains: dict[object, list[str]] = defaultdict(list)
        for step in dis.get_instructions(compiled):
            chain = chains[step.positions and (step.positions.lineno, step.positions.col_offset)]
            named = isinstance(step.argval, str) and step.opname != "LOAD_CONST"
            if named and (step.opname in _STORES or step.argval not in _CHANGES):
                chain.append(step.argval)
            if step.opname in _STORES or (named and step.argval in _CHANGES):
                found.update(chain[-1:])
    return found


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in filter(inspect.iscode, code.co_consts):
        yield from _nested(constant)

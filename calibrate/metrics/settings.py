"""Validates a metric's settings, and turns them into JSON that is the same on every machine."""

import math
import re
from collections.abc import Iterable, Mapping
from enum import Enum
from typing import Any

from pydantic import BaseModel

from calibrate.core.code import code_definition
from calibrate.core.errors import InputError, unknown
from calibrate.core.scale import Scale


class UnknowableError(Exception):
    """A setting could change with nothing in it to show that it has."""


def one_of(setting: str, given: object, known: tuple[str, ...]) -> None:
    if given not in known:
        raise unknown(setting, str(given), known)


def texts(setting: str, given: Any) -> tuple[str, ...]:
    """One text or several, as a tuple with nothing empty in it."""
    many = isinstance(given, Iterable) and not isinstance(given, str)
    items: tuple[Any, ...] = tuple(given) if many else (given,)
    if not items or not all(isinstance(item, str) and item for item in items):
        raise InputError(f"{setting} is a text or a list of texts, none empty; got {given!r:.60}.")
    return tuple(sorted(items)) if isinstance(given, set | frozenset) else items


def plain(value: Any) -> Any:
    """A setting as JSON. Raises `UnknowableError` for code with no version, or an opaque object."""
    match value:
        case Enum():
            return plain(value.value)
        case float() if not math.isfinite(value):
            return repr(value)
        case None | str() | int() | float():
            return value
        case Mapping():
            return {str(key): plain(item) for key, item in value.items()}
        case set() | frozenset():
            return sorted(map(plain, value), key=repr)
        case list() | tuple():
            return list(map(plain, value))
        case Scale():
            return [str(value), value.pass_label]
        case re.Pattern():
            return [value.pattern, value.flags]
        case BaseModel():
            return plain(value.model_dump())
    if hasattr(value, "definition") and not isinstance(value, type):
        definition = value.definition()
    else:
        definition = code_definition(value, getattr(value, "version", None))
    if definition is None:
        raise UnknowableError
    return definition

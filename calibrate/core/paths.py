"""JMESPath, by which users name a part of a record or of a reply."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from calibrate.core.errors import InputError

_KEYS = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*", re.ASCII)


@cache
def finder(path: str) -> Callable[[Any], Any]:
    """What evaluates a JMESPath. Plain keys, the usual case, are several times faster by hand."""
    if _KEYS.fullmatch(path):
        keys = path.split(".")

        def by_keys(value: Any) -> Any:
            for key in keys:
                value = value.get(key) if isinstance(value, dict) else None
            return value

        return by_keys
    import jmespath
    from jmespath.exceptions import JMESPathError, JMESPathTypeError

    try:
        expression = jmespath.compile(path)
    except JMESPathError:
        raise InputError(
            f'{path!r} is not a JMESPath. Put a key with spaces or dashes in "double quotes".'
        ) from None

    def by_jmespath(value: Any) -> Any:
        try:
            return None if _tests_nothing(expression.parsed, value) else expression.search(value)
        except JMESPathTypeError:
            return None
        except JMESPathError as error:
            raise InputError(f"the path {path!r}: {error}") from None

    return by_jmespath


def _tests_nothing(node: Any, value: Any) -> bool:
    """Whether a path negates or compares what is not there. JMESPath would call that true."""
    from jmespath.visitor import TreeInterpreter

    def found(part: Any) -> Any:
        return TreeInterpreter().visit(part, value)

    kind, parts = node["type"], node["children"]
    if kind == "pipe":
        return _tests_nothing(parts[0], value) or _tests_nothing(parts[1], found(parts[0]))
    if kind in ("not_expression", "comparator"):
        absent = [part for part in parts if found(part) is None]
        if absent and not any(part["type"] == "literal" for part in absent):  # `x == null` means it
            return True
    elif kind not in ("and_expression", "or_expression"):
        return False
    return any(_tests_nothing(part, value) for part in parts)

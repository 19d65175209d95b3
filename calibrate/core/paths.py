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
            return expression.search(value)
        except JMESPathTypeError:
            return None
        except JMESPathError as error:
            raise InputError(f"the path {path!r}: {error}") from None

    return by_jmespath

"""Keeping keys out of whatever is stored or shown."""

import os
import re
from collections.abc import Callable
from functools import reduce

_SECRET_NAME = re.compile(r"(^|[_-]|api)(key|token|secret|password|authorization)$", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"(://[^\s/:@]{0,99}:)[^\s/@]{1,199}@")
_SHORTEST = 8
"""A shorter value is a placeholder, such as "none", and would match ordinary words."""


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def redact_key(text: str, key: str) -> str:
    return text.replace(key, "[key]") if len(key) >= _SHORTEST else text


def redactor() -> Callable[[str], str]:
    """What takes the environment's keys, and any password in a URL, out of a text."""
    keys = [os.environ[name].strip() for name in filter(is_secret_name, os.environ)]
    return lambda text: _URL_PASSWORD.sub(r"\1[key]@", reduce(redact_key, keys, str.__str__(text)))


def redact(text: str) -> str:
    """`text` without any key, for an error raised by code that is not ours."""
    return redactor()(text)

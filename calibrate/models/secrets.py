"""Keeping keys out of whatever is stored or shown."""

import os
import re

_SECRET_NAME = re.compile(r"(^|[_-]|api)(key|token|secret|password|authorization)$", re.IGNORECASE)
_SHORTEST = 8
"""A shorter value is a placeholder, such as "none", and would match ordinary words."""


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def without_key(text: str, key: str) -> str:
    return text.replace(key, "[key]") if len(key) >= _SHORTEST else text


def without_keys(text: str) -> str:
    """`text` without any key in the environment, for an error raised by code that is not ours."""
    for name in filter(is_secret_name, os.environ):
        text = without_key(text, os.environ[name].strip())
    return text

"""Keeping keys out of whatever is stored or shown."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

HIDDEN = "[key]"

_SECRET_NAME = re.compile(r"(^|[_-]|api)(key|token|secret|password|authorization)$", re.IGNORECASE)
_URL_PASSWORD = re.compile(r'(://[^\s/:@"]{0,99}:)[^\s/@"]{1,199}@')
_SHORTEST = 8
"""A shorter value is a placeholder, such as "none", and would match ordinary words."""
_CREDENTIAL = re.compile(
    r"(^|[_-])(api[_-]?(key|token)s?|(access|auth|bearer|refresh|session)[_-]?token"
    r"|(access|private|secret|subscription)[_-]?key|(client[_-]?)?secret|passw(or)?d"
    r"|authorization|auth|credentials?|cookie|connection[_-]?string)$",
    re.IGNORECASE,
)
_PLAIN_WORDS = re.compile(r"(?!.{33})(\W{1,9}|\W{0,3}[A-Z]?[a-z]{1,15}([_.][a-z]{1,14})*\W{0,3})")
_OWN_NAMES = ("properties", "verdicts", "variables", "files", "includes", "branches")
"""Tables whose keys are the user's own names, and never a credential's."""
_remembered: set[str] = set()
_last: list[tuple[dict[Any, Any], list[str]]] = []


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def redact_key(text: str, key: str) -> str:
    return text.replace(key, HIDDEN) if len(key) >= _SHORTEST else text


def redact(text: str) -> str:
    """`text` without the keys in the environment or in a judge's settings, or a URL's password."""
    text = str.__str__(text)
    for key in _keys():
        if key in text:
            text = text.replace(key, HIDDEN)
    return _URL_PASSWORD.sub(rf"\1{HIDDEN}@", text) if "://" in text else text


def redacted(value: Any) -> Any:
    """JSON-like content with every text redacted."""
    if isinstance(value, Mapping):
        return {name: redacted(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(redacted, value))
    return redact(value) if isinstance(value, str) else value


def secret_spans(text: str) -> list[tuple[int, int]]:
    """Where `redact` would take something out."""
    keys = (found.span() for key in _keys() for found in re.finditer(re.escape(key), text))
    return [*keys, *((found.end(1), found.end() - 1) for found in _URL_PASSWORD.finditer(text))]


def remember(key: str) -> None:
    """Redact this text from now on."""
    if len(key := key.strip()) >= _SHORTEST and key not in _remembered:
        _remembered.add(key)
        _last.clear()


def holds_secret(name: str, value: object) -> bool:
    """Whether a setting is a credential. A `sort_key` that names a field is not one."""
    if _CREDENTIAL.search(name):
        return value is None or isinstance(value, str | list | tuple | Mapping)
    if not is_secret_name(name) or name == "prompt_cache_key":
        return False
    return value is None or (isinstance(value, str) and not _PLAIN_WORDS.fullmatch(value))


def hidden(value: Any, secret: bool = False) -> Any:
    """JSON-like settings with each credential blanked, at any depth, so that it changes no hash."""
    if isinstance(value, Mapping):
        return {
            name: item
            if name in _OWN_NAMES
            else hidden(item, secret or holds_secret(str(name), item))
            for name, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [hidden(item, secret) for item in value]
    if not secret or not (value is None or isinstance(value, str)):
        return value
    if value and not _PLAIN_WORDS.fullmatch(value):
        remember(value.rpartition(" ")[2])
    return HIDDEN


def hidden_arguments(command: Sequence[str]) -> list[str]:
    """A command line with the value of each option such as `--api-key` blanked."""
    words = []
    for before, word in zip(["", *command], command, strict=False):
        name, equals, value = word.partition("=")
        if equals and holds_secret(name.lstrip("-"), value):
            word = f"{name}={hidden(value, True)}"
        elif before.startswith("-") and holds_secret(before.lstrip("-"), word):
            word = hidden(word, True)
        words.append(word)
    return words


def _keys() -> list[str]:
    """The longest first. The environment is decoded only when it changes, as that is slow."""
    raw = getattr(os.environ, "_data", os.environ)
    if not (known := _last[:]) or known[0][0] != raw:
        names = (name for name in os.environ if is_secret_name(name))
        keys = {os.environ[name].strip() for name in names} | _remembered
        longest = sorted((key for key in keys if len(key) >= _SHORTEST), key=len, reverse=True)
        _last[:] = known = [(dict(raw), longest)]
    return known[0][1]

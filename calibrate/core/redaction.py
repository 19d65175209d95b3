"""Keeping keys out of whatever is stored or shown."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

HIDDEN = "[key]"

_SHORTEST = 8
"""A shorter value is a placeholder, such as "none", and would match ordinary words."""
_TELLING = 16
"""So much of a key's start is taken out of a text that was cut short in the middle of it."""

_KEY_NAME = re.compile(r"((^|_|api)(key|token|secret|authorization)|password)$")
_NO_KEY_NAME = re.compile(
    r"(prompt|model|template|rubric|config|flag|cache|sort|partition|stop|eos)_(key|token)$"
)
_CREDENTIAL = re.compile(
    r"((^|_)(api_?(key|token)s?|(access|auth|bearer|refresh|session)_?token"
    r"|(access|private|secret|subscription)_?key|(client_?)?secret"
    r"|authorization|auth|credentials?|cookie|connection_?string)|passw(or)?d)$"
)
_PLAIN_WORDS = re.compile(
    r"(?!.{33})(\W{1,9}|\W{0,3}[A-Z]?[a-z]{1,15}([_.][a-z]{1,14})*([_.-]v\d{1,2})?\W{0,3})"
)
_URL = re.compile(r"\w+://\S+")
_URL_PASSWORD = re.compile(r'(://[^\s/:@"]{0,99}:)[^\s/@"]{1,199}@')
_ASSIGNED = re.compile(
    r"""(?<![\w-])(?=(-*[A-Za-z][\w-]{0,60})(["']?\s*[=:]\s*|\s+)["']?"""
    r"""(?:(?i:bearer|basic)\s+)?([^\s"'&,;}$][^\s"'&,;}]*))"""
)
"""A name, what joins it to its value, and the value: in a command, a header, a query or JSON."""
_OWN_NAMES = ("properties", "verdicts", "variables", "files", "includes", "branches")
"""Tables whose keys are the user's own names, and never a credential's."""
_remembered: set[str] = set()
_last: list[tuple[dict[Any, Any], list[str]]] = []


def is_secret_name(name: str) -> bool:
    """Whether it is named as a key is, which a setting that holds none may be too."""
    return bool(_KEY_NAME.search(name := _words(name))) and not _NO_KEY_NAME.search(name)


def redact_key(text: str, key: str) -> str:
    return text.replace(key, HIDDEN) if len(key) >= _SHORTEST else text


def redact(text: str) -> str:
    """`text` without the keys in the environment or in a judge's settings, or a URL's password."""
    text = str.__str__(text)
    for key in _keys():
        if key[:_TELLING] in text:
            for end in range(len(key), min(len(key), _TELLING) - 1, -1):
                text = text.replace(key[:end], HIDDEN)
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
    if _CREDENTIAL.search(_words(name)):
        return value is None or isinstance(value, str | list | tuple | Mapping)
    if not is_secret_name(name):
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
        if not secret and _is_secret_header(value):
            return [value[0], hidden(value[1], True)]
        return [hidden(item, secret) for item in value]
    if not secret and isinstance(value, str) and _URL.fullmatch(value):
        return _hidden_within(value)
    if not secret or not (value is None or isinstance(value, str)):
        return value
    if value and not _PLAIN_WORDS.fullmatch(value):
        remember(value.rpartition(" ")[2])
    return HIDDEN


def hidden_arguments(command: Sequence[str]) -> list[str]:
    """A command line with each credential blanked, and nothing else."""
    words = []
    for before, word in zip(["", *command], command, strict=False):
        whole = before.startswith("-") and "=" not in before and holds_secret(before, word)
        words.append(hidden(word, True) if whole and word[:1] != "-" else _hidden_within(word))
    return words


def _hidden_within(text: str) -> str:
    """A script, header or address, less the value of each credential that it names."""
    kept, at = [], 0
    for found in _ASSIGNED.finditer(text):
        name, joint, value = found.groups()
        assigned = joint.strip() or (name.startswith("-") and not value.startswith("-"))
        if assigned and found.start(3) >= at and holds_secret(name, value):
            kept += [text[at : found.start(3)], hidden(value, True)]
            at = found.end(3)
    return _URL_PASSWORD.sub(rf"\1{HIDDEN}@", "".join([*kept, text[at:]]))


def _is_secret_header(pair: Sequence[object]) -> bool:
    match pair:
        case [str(name), str(value)] if len(name) < 40 and any(map(str.isdigit, value)):
            return " " not in name and holds_secret(name, value)
    return False


@lru_cache(maxsize=4096)
def _words(name: str) -> str:
    """`dbPassword`, `--db-password` and `DB_PASSWORD_2` as `db_password`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower().rstrip("0123456789").strip("_")


def _is_key_variable(name: str, value: str) -> bool:
    """A variable such as `X_AUTH` or `X_CREDENTIALS` may also hold a mode or a file's path."""
    if is_secret_name(name):
        return True
    return holds_secret(name, value) and not (_PLAIN_WORDS.fullmatch(value) or value[:1] == os.sep)


def _keys() -> list[str]:
    """The longest first. The environment is decoded only when it changes, as that is slow."""
    raw = getattr(os.environ, "_data", os.environ)
    if not (known := _last[:]) or known[0][0] != raw:
        keys = {v.strip() for k, v in os.environ.items() if _is_key_variable(k, v)} | _remembered
        longest = sorted((key for key in keys if len(key) >= _SHORTEST), key=len, reverse=True)
        _last[:] = known = [(dict(raw), longest)]
    return known[0][1]

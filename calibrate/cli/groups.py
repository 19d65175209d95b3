"""Options that travel together, declared once as a dataclass."""

import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import wraps
from typing import Any


def flattened(command: Callable[..., None]) -> Callable[..., None]:
    """`command`, with each parameter that is a dataclass spread into an option for each field."""
    spread: list[inspect.Parameter] = []
    groups = {}
    for parameter in inspect.signature(command).parameters.values():
        if isinstance(parameter.annotation, type) and is_dataclass(parameter.annotation):
            own = inspect.signature(parameter.annotation).parameters
            groups[parameter.name] = parameter.annotation, list(own)
            spread += own.values()
        else:
            spread.append(parameter)

    @wraps(command)
    def call(**given: Any) -> None:
        built = {
            name: group(**{field: given.pop(field) for field in own})
            for name, (group, own) in groups.items()
        }
        command(**given, **built)

    named = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in spread]
    call.__signature__ = inspect.Signature(named)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in named}
    return call

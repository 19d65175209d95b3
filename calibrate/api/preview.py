"""What a judge would be sent, without sending it."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from calibrate.core.ask import Reply, Request
from calibrate.core.case import Case
from calibrate.metrics.base import Metric

T = TypeVar("T")


class _Asked(Exception):
    pass


async def first_prompt(metric: Metric, case: Case) -> str:
    """The first request that measuring `case` makes, laid out for reading."""
    parts: dict[str, str] = {}

    async def ask(request: Request, read: Callable[[Reply], T], model: object = None) -> T:
        parts.update(
            system=request.system,
            prompt=request.prompt,
            hypothesis=request.hypothesis or "",
            choices=", ".join(request.choices),
            schema=json.dumps(request.schema) if request.schema else "",
        )
        raise _Asked

    if metric.models:
        with suppress(_Asked):
            await metric.completed(await metric.generate(ask)).measure(case, ask)
    shown = [f"--- {name} ---\n{text}" for name, text in parts.items() if text]
    return "\n".join([f"=== {metric.name}, case {case.id} ===", *(shown or ["It asks no model."])])

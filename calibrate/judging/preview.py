"""What a judge would be sent, without sending it."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from calibrate.core.ask import Reply, Request
from calibrate.core.case import Case
from calibrate.core.errors import NoVerdictError
from calibrate.judging.runner import locked_steps
from calibrate.judging.status import lock_under
from calibrate.project.judges import Judge

T = TypeVar("T")

_STEPS = Reply(
    json.dumps({key: ["(The steps that the model writes.)"] for key in ("items", "steps")})
)


class _Asked(BaseException):
    """Ends the measurement. No metric's `except Exception` catches it."""


async def first_prompt(judge: Judge, case: Case) -> str:
    """The first request that measuring `case` makes, after any made once for the whole judge."""
    metric, shown = judge.metric, list[str]()

    async def once(request: Request, read: Callable[[Reply], T], model: object = None) -> T:
        shown.append(_laid_out(f"{metric.name}, once for all cases", request))
        return read(_STEPS)

    async def ask(request: Request, read: Callable[[Reply], T], model: object = None) -> T:
        shown.append(_laid_out(f"{metric.name}, case {case.id}", request))
        raise _Asked

    if metric.models:
        with suppress(_Asked, NoVerdictError):
            steps = locked_steps(metric, lock_under(judge.project.root))
            steps = steps or await metric.generate(once)
            await metric.completed(steps).measure(case, ask)
    return "\n".join(shown) or f"=== {metric.name}, case {case.id} ===\nIt asks no model."


def _laid_out(title: str, request: Request) -> str:
    parts = {
        "system": request.system,
        "prompt": request.prompt,
        "hypothesis": request.hypothesis,
        "choices": ", ".join(request.choices),
        "schema": request.schema and json.dumps(request.schema),
    }
    return "\n".join([f"=== {title} ===", *(f"--- {n} ---\n{t}" for n, t in parts.items() if t)])

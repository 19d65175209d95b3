"""A dry run: what a judge would be sent, and what that would cost."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import TypeVar

from calibrate.core.ask import Reply, Request, message_text
from calibrate.core.case import Case
from calibrate.core.errors import NoVerdictError
from calibrate.engine.forecast import REPLY_TOKENS, Forecast
from calibrate.judging.runner import locked_steps
from calibrate.judging.status import lock_under
from calibrate.project.judges import Judge
from calibrate.render.text import clip, count, dollars
from calibrate.render.view import Section, TextTable, View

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
    shown = [*((one["role"], message_text(one)) for one in request.messages), *parts.items()]
    return "\n".join([f"=== {title} ===", *(f"--- {n} ---\n{t}" for n, t in shown if t)])


def forecast_view(forecasts: Sequence[Forecast]) -> View:
    calling = [one for one in forecasts if one.requests]
    costs = [one.cost_usd for one in calling if one.cost_usd is not None]
    cost = f"about {dollars(sum(costs))}" if len(costs) == len(calling) else "of unknown cost"
    answer = f"The run would send {count(sum(one.requests for one in calling), 'request')}, {cost}."
    header = ["judge", "cases", "repeats", "stored", "requests", "tokens in", "tokens out", "cost"]
    remarks = []
    if (saved := sum(one.cache_saved_usd for one in calling)) > 0:
        remarks.append(f"That allows for prompt caching, which should save {dollars(saved)}.")
    if any(not one.reply_tokens_known and one.output_tokens for one in calling):
        remarks.append(
            f"A reply is taken to be {REPLY_TOKENS} tokens; a reasoning model writes more. After "
            "a trial with --limit 10, its own length is used."
        )
    for one in calling:
        name = clip(one.name, 40)
        if one.depends_on_replies:
            remarks.append(f"{name}: its replies decide its later calls and their size.")
        if one.cost_usd is None and not one.input_tokens:
            remarks.append(f"{name}: each request is a call of its own code.")
        elif one.cost_usd is None:
            remarks.append(f"{name}: no price is known for its model. Set `prices`.")
    return View(
        summary=answer if calling else "The run would send no request.",
        sections=[Section("Each judge", table=TextTable(header, list(map(_row, forecasts))))],
        remarks=remarks,
        data=lambda: {"judges": list(map(asdict, forecasts))},
    )


def _row(one: Forecast) -> list[str]:
    counts = one.cases, one.repeats, one.from_store, one.requests
    figures = [f"{n:,}" for n in (*counts, one.input_tokens, one.output_tokens)]
    return [clip(one.name, 40), *figures, "-" if one.cost_usd is None else dollars(one.cost_usd)]

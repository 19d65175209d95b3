"""The view of a dry run."""

from collections.abc import Sequence
from dataclasses import asdict

from calibrate.engine.forecast import REPLY_TOKENS, Forecast
from calibrate.render.text import clip, count, dollars
from calibrate.render.view import Section, TextTable, View


def forecast_view(forecasts: Sequence[Forecast]) -> View:
    calling = [one for one in forecasts if one.requests]
    costs = [one.cost_usd for one in calling if one.cost_usd is not None]
    cost = f"about {dollars(sum(costs))}" if len(costs) == len(calling) else "of unknown cost"
    answer = f"The run would send {count(sum(one.requests for one in calling), 'request')}, {cost}."
    header = ["judge", "cases", "repeats", "stored", "requests", "tokens in", "tokens out", "cost"]
    remarks = []
    if any(not one.reply_tokens_known and one.output_tokens for one in calling):
        remarks.append(
            f"A reply is taken to be {REPLY_TOKENS} tokens; a reasoning model writes more. After "
            "a trial with --limit 10, its own length is used."
        )
    for one in calling:
        name = clip(one.name, 40)
        if one.depends_on_replies:
            remarks.append(f"{name}: its replies decide its later calls and their size.")
        if one.cost_usd is None:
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

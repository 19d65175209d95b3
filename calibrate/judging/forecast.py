"""A dry run, in words."""

from collections.abc import Sequence

from calibrate.engine.forecast import REPLY_TOKENS, Forecast
from calibrate.render.text import clip, count, dollars, indent, table


def describe_forecasts(forecasts: Sequence[Forecast]) -> str:
    calling = [one for one in forecasts if one.requests]
    costs = [one.cost_usd for one in calling if one.cost_usd is not None]
    cost = f"about {dollars(sum(costs))}" if len(costs) == len(calling) else "of unknown cost"
    answer = f"The run would send {count(sum(one.requests for one in calling), 'request')}, {cost}."
    header = ["judge", "cases", "repeats", "stored", "requests", "tokens in", "tokens out", "cost"]
    notes = []
    if any(not one.reply_tokens_known and one.output_tokens for one in calling):
        notes.append(
            f"A reply is taken to be {REPLY_TOKENS} tokens; a reasoning model writes more. After "
            "a trial with --limit 10, its own length is used."
        )
    for one in calling:
        if one.depends_on_replies:
            notes.append(
                f"{clip(one.name, 40)}: its replies decide its later calls and their size."
            )
        if one.cost_usd is None:
            notes.append(f"{clip(one.name, 40)}: no price is known for its model. Set `prices`.")
    lines = indent([*table(header, map(_row, forecasts)), *[""] * bool(notes), *notes])
    return "\n".join([answer if calling else "The run would send no request.", *lines])


def _row(one: Forecast) -> list[str]:
    counts = one.cases, one.repeats, one.from_store, one.requests
    figures = [f"{n:,}" for n in (*counts, one.input_tokens, one.output_tokens)]
    return [clip(one.name, 40), *figures, "-" if one.cost_usd is None else dollars(one.cost_usd)]

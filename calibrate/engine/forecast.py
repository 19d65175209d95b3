"""What a run would send and cost, found by rehearsing it on stand-in replies."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from calibrate.core.ask import Reply, Request
from calibrate.core.case import Case
from calibrate.core.score import Score
from calibrate.engine.budget import prompt_tokens
from calibrate.engine.call import Call, without
from calibrate.engine.endpoint import Endpoint
from calibrate.engine.sampler import Sampler
from calibrate.metrics.base import Metric
from calibrate.models.hosted import Tokens
from calibrate.store.replies import CacheKey

T = TypeVar("T")

REPLY_TOKENS = 150
"""The length assumed of a reply, until the judge has given some."""
_LIST_ITEMS = 3
_SENTENCE = "A statement of about the length that a judge would write here."


@dataclass
class Forecast:
    """An estimate for one judge. It allows for cached prompts, and leaves out retries."""

    name: str
    cases: int = 0
    repeats: int = 0
    requests: int = 0
    from_store: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0
    reply_tokens_known: bool = False
    """Whether replies' length comes from stored ones, or is `REPLY_TOKENS`."""
    depends_on_replies: bool = False
    """Whether some calls depend on replies that there are not yet, so that the count may differ."""
    cache_saved_usd: float = 0.0


class Rehearsal(Sampler):
    """Runs the metric's own `measure`, and counts the calls instead of making them."""

    async def run(self, cases: Iterable[Case], repeats: int) -> Forecast:
        found = self._found = Forecast(self.metric.name, repeats=repeats)
        typical = self._generation and self._generation.typical_reply()
        found.reply_tokens_known, self._reply_tokens = bool(typical), round(typical or REPLY_TOKENS)
        self._asked: Counter[str] = Counter()
        self._calls = 0
        for subject in map(self.subject, cases):
            found.cases += 1
            for repeat in range(repeats if self.metric.models or self.code else 0):
                before = self._calls
                score = await self.measure(subject, repeat, repeats - 1 - repeat)
                found.depends_on_replies |= self._calls - before > 1 or score.error is not None
        found.from_store = self.usage.from_store
        return found

    async def _invoke(self, metric: Metric, case: Case, ask: Any, place: CacheKey) -> Score:
        self._calls += 1
        self._found.requests, self._found.cost_usd = self._found.requests + 1, None
        return Score(1.0)

    async def _call(self, endpoint: Endpoint, call: Call, read: Callable[[Reply], T]) -> T:
        found, sent = self._found, 0
        self._calls += 1
        if endpoint.n == 1 or self._asked[call.question] % endpoint.n == 0:
            plain = frozenset(() if getattr(endpoint.model, "structured", True) else ["schema"])
            found.requests, sent = found.requests + 1, prompt_tokens(without(call.request, plain))
        if endpoint.n > 1:
            self._asked[call.question] += 1
        written = 0 if call.request.choices else self._reply_tokens
        found.input_tokens += sent
        found.output_tokens += written
        cost, saved = endpoint.expected_cost(call, Tokens(sent, written))
        found.cache_saved_usd += saved
        found.cost_usd = None if cost is None or found.cost_usd is None else found.cost_usd + cost
        return read(Reply(_stand_in(call.request)))


def _stand_in(request: Request) -> str:
    if request.choices:
        return request.choices[0]
    return json.dumps({"verdict": 1} if request.schema is None else _example(request.schema))


def _example(schema: Mapping[str, Any], place: int = 0) -> Any:
    if "enum" in schema:
        return schema["enum"][0]
    if "properties" in schema:
        return {name: _example(part, place) for name, part in schema["properties"].items()}
    if "items" in schema:
        return [_example(schema["items"], at) for at in range(_LIST_ITEMS)]
    plain = {"string": f"{_SENTENCE} ({place})", "boolean": True}
    return plain.get(str(schema.get("type")), schema.get("minimum", 1))

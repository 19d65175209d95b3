"""The user's own code as a paid call: counted, stored, and reused only while it is unchanged."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from calibrate.core.ask import Ask, Reply
from calibrate.core.case import Case
from calibrate.core.errors import CalibrateError, InputError, NoVerdictError
from calibrate.core.identity import digest
from calibrate.core.redaction import hidden, redact
from calibrate.core.scale import Scale
from calibrate.core.score import Score
from calibrate.core.usage import Usage
from calibrate.core.watching import watching
from calibrate.engine.session import Session
from calibrate.metrics.base import Metric, is_users_class
from calibrate.metrics.function import as_score
from calibrate.metrics.identity import described, key_order
from calibrate.metrics.sources import Sources
from calibrate.metrics.worker import INTERRUPTED
from calibrate.models import FunctionModel, JudgeModel
from calibrate.store.judge_files import read_files, save_files
from calibrate.store.replies import CacheKey, SampleEpoch, Stored

Run = Callable[[Case], Awaitable[Score]]

_TRIAL_CALLS = 20
"""Code that reports no cost in so many calls is taken to report none."""
_INTERRUPTIONS = 3


class OwnCode:
    """Runs the code of one judge. Its verdicts go in `epoch`, with the files that it read."""

    def __init__(self, session: Session, sources: Sources) -> None:
        self.epoch: SampleEpoch | None = None
        self._session, self._sources = session, sources
        self._saved: dict[str, str] = {}
        self._keys: dict[int, str | None] = {}
        self._runs: dict[int, Run] = {}
        self._connecting, self._first = asyncio.Lock(), asyncio.Lock()
        self._dearest: float | None = None
        self._unpriced = 0
        self._started = False

    def open(self, scope: str, fresh: bool, since: float | None, within: float) -> SampleEpoch:
        """The newest samples, if they are at most `within` seconds old and no file has changed."""
        database, now = self._session.database, time.time()
        epoch = SampleEpoch(database, scope, fresh=fresh, since=since)
        if epoch.id is not None:
            self._saved = read_files(database, epoch.id)
            if now - epoch.opened_at >= within or not self._sources.unchanged(self._saved):
                # A lock that still fits has samples of this judge, which new ones continue.
                epoch.id, self._saved = None, {}
                epoch.opened_at = round(now, 3) if fresh or since is None else since
        self.epoch = epoch
        return epoch

    @contextmanager
    def watched(self) -> Iterator[None]:
        with watching(self._sources):
            try:
                yield
            finally:
                self._save_files()

    def key(self, metric: Metric) -> str | None:
        """What tells a metric's invocations from another's. None if running it is no invocation."""
        if id(metric) not in self._keys:
            found = described(metric)
            own = found.code and not (metric.models or hasattr(metric, "members"))
            self._keys[id(metric)] = digest(hidden(found.definition), 8) if own else None
        return self._keys[id(metric)]

    def stored(self, place: CacheKey, usage: Usage, calls: bool) -> Score | None:
        """An earlier invocation's verdict. Where `calls` go, one that failed is tried again."""
        attempts = self.epoch.attempts(place.key) if self.epoch else ()
        if (stored := next((one for one in attempts if one.reply.stop == "done"), None)) is None:
            return None
        score = _score(json.loads(stored.reply.text))
        failures = {part.error for part in score.criteria.values()} - {None, "missing_criterion"}
        if failures and calls:
            return None
        usage.from_store += 1
        usage.oldest_stored = min(stored.received_at, usage.oldest_stored or stored.received_at)
        usage.read(stored.reply, stored.seconds)
        return score

    async def invoke(
        self, metric: Metric, case: Case, ask: Ask, place: CacheKey, usage: Usage
    ) -> Score:
        """One score. A case that was lost with another's crash goes again, as a call of its own."""
        for _ in range(_INTERRUPTIONS):
            async with self._turn():
                score = await self._invoke(metric, case, ask, place, usage)
            if score.error != INTERRUPTED:
                break
        return score

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        """Under a cost cap, calls go one at a time until one has shown what a call costs."""
        if self._session.options.max_cost is not None and self._on_trial:
            async with self._first:
                if self._on_trial:
                    yield
                    return
        yield

    @property
    def _on_trial(self) -> bool:
        return not self._dearest and (self._dearest is not None or self._unpriced < _TRIAL_CALLS)

    async def _invoke(
        self, metric: Metric, case: Case, ask: Ask, place: CacheKey, usage: Usage
    ) -> Score:
        session, worst = self._session, self._dearest or 0.0
        if self.epoch is not None:
            session.database.open()  # a store that cannot be written must cost no call
        run = await self._connected(metric) or partial(metric.measure, ask=ask)
        session.check()
        await session.options.budget.hold(worst)
        usage.requests += 1
        started, cost = time.perf_counter(), None
        try:
            with session.paying():
                score = await scored(metric, run(case))
            cost = score.cost_usd
        finally:
            session.options.budget.settle(worst, worst if cost is None else cost)
        if cost is not None:
            self._dearest = max(self._dearest or 0.0, cost)
        elif self._dearest is None and not score.error:
            self._unpriced += 1
            if self._unpriced == 1 and session.options.max_cost is not None:
                session.options.note(f"The cap counts no call of {metric.name} without cost_usd.")
        if score.error and cost is None and self._dearest:
            cost = 0.0
        seconds, text = time.perf_counter() - started, ""
        if self.epoch is not None:
            text = json.dumps(_record(score), default=str, skipkeys=True)
            self.epoch.opened()
            self._save_files()
        reply = Reply(text, "empty" if score.error else "done", cost_usd=cost)
        place.add(session.database, Stored(reply, time.time(), seconds))
        usage.paid_for(reply)
        usage.read(reply, seconds)
        return score

    async def _connected(self, metric: Metric) -> Run | None:
        from calibrate.metrics.command import Command

        if isinstance(metric, Command):
            async with self._connecting:
                if id(metric) not in self._runs:
                    self._runs[id(metric)] = await self._session.hold(metric.connect())
            return self._runs[id(metric)]
        cluster = self._session.cluster
        return None if cluster is None else partial(cluster.measure, metric)

    def _save_files(self) -> None:
        sources = self._sources
        if not self._started:
            self._started = True
            sources.seen |= self._saved
            sources.take_kept(unseen=self._session.cluster is not None)
        sources.drop_outputs()
        if self.epoch is not None and self.epoch.id is not None and sources.seen != self._saved:
            save_files(self._session.database, self.epoch.id, self._saved, sources.seen)
            self._saved = dict(sources.seen)


def is_code(model: JudgeModel) -> bool:
    return isinstance(model, FunctionModel) or is_users_class(type(model))


def schema_order(schema: Mapping[str, Any] | None) -> str:
    """A model writes a reply's keys in the schema's order, which a request's key loses."""
    order = key_order({"params": schema}, everywhere=False) if schema else {}
    return str(order.get("key_order", ""))


async def scored(metric: Metric, measuring: Awaitable[Any]) -> Score:
    """What the user's code gives, or how it failed, with no secret in its reasons."""
    try:
        score = await measuring
        if isinstance(score, Mapping):
            score = as_score(score, metric.labels or Scale.binary())
    except NoVerdictError as error:
        score = Score.failed(error.kind, str(error))
    except CalibrateError:
        raise
    except (Exception, SystemExit) as error:
        score = Score.failed("exception", f"{type(error).__name__}: {error}")
    if not isinstance(score, Score):
        raise InputError(f"{metric.name}.measure must return a Score; got {score!r:.60}.")
    return without_secrets(score)


def without_secrets(score: Score) -> Score:
    for name in ("criteria", "orders"):
        if parts := getattr(score, name):
            safe: Any = {name: {key: without_secrets(one) for key, one in parts.items()}}
            score = replace(score, **safe)
    if score.reason and (reason := redact(str(score.reason))) != score.reason:
        return replace(score, reason=reason)
    return score


def _record(score: Score) -> dict[str, Any]:
    """A score as the store holds it."""
    parts = {
        "label": score.label,
        "reason": score.reason,
        "error": score.error,
        "steps": dict(score.steps),
        "orders": {name: _record(one) for name, one in score.orders.items()},
        "criteria": {name: _record(one) for name, one in score.criteria.items()},
    }
    value = None if score.value is None else float(score.value)
    return {"value": value} | {name: part for name, part in parts.items() if part}


def _score(record: dict[str, Any]) -> Score:
    for name in record.keys() & ("orders", "criteria"):
        record[name] = {key: _score(one) for key, one in record[name].items()}
    return Score(**record)

"""One metric's samples: the engine's side of `Ask`."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from calibrate.core.ask import Ask, Reply, Request
from calibrate.core.case import Case
from calibrate.core.digest import digest
from calibrate.core.errors import CalibrateError, InputError, NoVerdictError, ProviderError
from calibrate.core.score import Score
from calibrate.core.usage import Usage
from calibrate.engine.session import Session
from calibrate.metrics.base import Definition, Metric
from calibrate.models.base import JudgeModel
from calibrate.project.fingerprint import reply_scope
from calibrate.store.replies import Generation, Stored

T = TypeVar("T")

Scores = dict[tuple[str, int], Score]
"""By a case's id and the repeat."""

ASK_AGAIN = 2
_TRIAL_REPLIES = 20

_INCOMPLETE = {
    "truncated": "the reply was cut off: raise the cap in params (max_completion_tokens for "
    "OpenAI, max_tokens for Anthropic, max_new_tokens for a local model)",
    "refused": "the model refused",
    "empty": "the reply was empty",
}


class Subject(NamedTuple):
    """A case, and the place of its samples in the store."""

    case: Case
    slot: str


class _NotStored(BaseException):
    """Ends a measurement that may make no call. No metric's `except Exception` catches it."""


class Sampler:
    """Measures cases with one metric, reusing stored replies and storing each new one at once.

    `fresh` and `since` choose the `Generation`. Samples of one `purpose` never serve another.
    Without `reuse`, replies are stored but not read. `generated` stands in for `metric.generate`.
    """

    def __init__(
        self,
        session: Session,
        metric: Metric,
        *,
        fresh: bool = False,
        since: float | None = None,
        purpose: str = "calibration",
        reuse: bool = True,
        generated: Definition | None = None,
    ) -> None:
        self.session, self.metric, self.generated = session, metric, generated
        self.usage = Usage()
        self._reuse = reuse
        self._generation = self._once = None
        if metric.models and (scope := reply_scope(metric)) is not None:
            database = session.database
            self._generation = Generation(database, f"{purpose}/{scope}", fresh=fresh, since=since)
            self._once = Generation(database, f"once/{scope}")
        self._completed: Metric | None = None
        self._completing = asyncio.Lock()
        self._identities: dict[int, str] = {}
        self._twins: Counter[str] = Counter()
        self._replies = self._unreadable = 0
        self._last_response: dict[str, str] = {}

    @property
    def sampled_at(self) -> float | None:
        """When this generation of samples was opened. None where replies are not stored."""
        return None if self._generation is None else self._generation.opened_at

    def subject(self, case: Case) -> Subject:
        """Admit a case, once for all its repeats. Cases of equal text get independent samples."""
        if self._generation is None:
            return Subject(case, "")
        text = case.hash(self.metric.reads)
        self._twins[text] += 1
        return Subject(case, f"{text}/{self._twins[text]}")

    async def measure(self, subject: Subject, repeat: int) -> Score:
        """One score. A failed measurement is a score with an error."""
        return await self._measure(subject, repeat, calls=True)

    async def recall(self, subject: Subject, repeat: int) -> Score | None:
        """The score that stored replies give, or None where it would take a call."""
        if self._generation is None or self._generation.id is None:
            return None
        try:
            return await self._measure(subject, repeat, calls=False)
        except _NotStored:
            return None

    async def draw(
        self, jobs: Iterable[tuple[Subject, int]], on_score: Callable[[Score], None] | None = None
    ) -> Scores:
        """A score for every subject and repeat."""
        scores: Scores = {}

        async def do(job: tuple[Subject, int]) -> None:
            score = scores[job[0].case.id, job[1]] = await self.measure(*job)
            if on_score is not None:
                on_score(score)

        await self.session.work(jobs, do)
        return scores

    def finish(self) -> None:
        """Say that the run is over, so that the next fresh one does not resume it."""
        if self._generation is not None:
            self._generation.finish()

    async def _measure(self, subject: Subject, repeat: int, calls: bool) -> Score:
        metric = self._completed or await self._complete(calls)
        ask = self._ask(self._generation, subject.slot, subject.case.id, repeat, calls)
        try:
            score = await metric.measure(subject.case, ask)
        except NoVerdictError as error:
            return Score.failed(error.kind, str(error))
        except CalibrateError:
            raise
        except Exception as error:
            return Score.failed("exception", f"{type(error).__name__}: {error}")
        if not isinstance(score, Score):
            raise InputError(f"{metric.name}.measure must return a Score; got {score!r:.60}.")
        return score

    async def _complete(self, calls: bool) -> Metric:
        async with self._completing:
            if self.generated is None:
                try:
                    ask = self._ask(self._once, "", "", 0, calls)
                    self.generated = await self.metric.generate(ask)
                except NoVerdictError as error:
                    raise ProviderError(
                        f"{self.metric.name} could not be set up: {error}"
                    ) from None
            self._completed = self._completed or self.metric.completed(self.generated)
            return self._completed

    def _ask(
        self, generation: Generation | None, slot: str, case_id: str, repeat: int, calls: bool
    ) -> Ask:
        asked: Counter[str] = Counter()

        async def ask(request: Request, read: Callable[[Reply], T], model: Any = None) -> T:
            if (model := model or self.metric.judge_model) is None:
                raise InputError(f"{self.metric.name} asks a model, so it must be a JudgedMetric.")
            if id(model) not in self._identities:
                self._identities[id(model)] = digest(model.identity())
            whole = [getattr(request, field) for field in Request.__slots__]
            question = digest([self._identities[id(model)], slot, whole], 32)
            asked[question] += 1
            key = f"{question}/{repeat}/{asked[question]}"
            reuse = self._reuse or generation is self._once
            for stored in generation.attempts(key) if generation and reuse else ():
                with suppress(NoVerdictError):
                    value = _read(stored.reply, read)
                    self._reused(stored, model.label, key)
                    return value
            if not calls:
                raise _NotStored
            return await self._call(model, request, read, generation, key, case_id, repeat)

        return ask

    def _reused(self, stored: Stored, model: str, key: str) -> None:
        usage = self.usage
        usage.from_store += 1
        usage.oldest_stored = min(stored.received_at, usage.oldest_stored or stored.received_at)
        self._note(stored, model, key)

    async def _call(
        self,
        model: JudgeModel,
        request: Request,
        read: Callable[[Reply], T],
        generation: Generation | None,
        key: str,
        case_id: str,
        repeat: int,
    ) -> T:
        usage = self.usage
        attempt = 0
        while True:
            stored = await self.session.endpoint(model).send(request, case_id, usage)
            if generation is not None:
                generation.add(key, case_id, repeat, stored)
            usage.paid_for(stored.reply)
            self._note(stored, model.label, key)
            self._replies += 1
            try:
                return _read(stored.reply, read)
            except NoVerdictError as error:
                self._unreadable += 1
                # Where most replies are unreadable, asking again only multiplies the bill.
                hopeless = self._unreadable > max(_TRIAL_REPLIES, self._replies * 0.8)
                if attempt == ASK_AGAIN or hopeless or error.kind == "refused":
                    raise
            attempt += 1
            usage.asked_again += 1

    def _note(self, stored: Stored, model: str, key: str) -> None:
        reply, usage = stored.reply, self.usage
        usage.read(reply, stored.seconds)
        if reply.model:
            usage.models.setdefault(model, set()).add(reply.model)
        usage.schema_refused |= "schema_refused" in reply.details
        if reply.id:
            question = key.partition("/")[0]
            usage.repeated_responses += self._last_response.get(question) == reply.id
            self._last_response[question] = reply.id


def _read(reply: Reply, read: Callable[[Reply], T]) -> T:
    stop = "empty" if reply.stop == "done" and not reply.text.strip() else reply.stop
    if stop != "done":
        said = f": {reply.text[:120]}" if stop == "refused" and reply.text else ""
        raise NoVerdictError(stop, _INCOMPLETE[stop] + said)
    return read(reply)

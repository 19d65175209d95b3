"""One metric's samples: the engine's side of `Ask`."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from calibrate.core.ask import Reply, Request
from calibrate.core.case import Case
from calibrate.core.digest import digest
from calibrate.core.errors import CalibrateError, InputError, NoVerdictError
from calibrate.core.score import Score
from calibrate.core.usage import Usage
from calibrate.engine.session import Session
from calibrate.metrics.base import Metric
from calibrate.project.fingerprint import reply_scope
from calibrate.store.replies import Generation, Stored

T = TypeVar("T")

Job = tuple[int, int]
"""A case's position, and the repeat."""

ASK_AGAIN = 2
_TRIAL_REPLIES = 20

_INCOMPLETE = {
    "truncated": "the reply was cut off: raise the cap in params (max_completion_tokens for "
    "OpenAI, max_tokens for Anthropic, max_new_tokens for a local model)",
    "refused": "the model refused",
    "empty": "the reply was empty",
}


class Sampler:
    """Measures cases with one metric, reusing stored replies and storing each new one at once."""

    def __init__(
        self, session: Session, metric: Metric, cases: Sequence[Case], *, fresh: bool = False
    ) -> None:
        self.session, self.metric, self.cases = session, metric, cases
        self.usage = Usage()
        self.hashes = [case.hash(metric.reads) for case in cases]
        # Cases with the same text still get independent samples.
        twins: Counter[str] = Counter()
        self._slots = []
        for text in self.hashes:
            self._slots.append(f"{text}/{twins[text]}")
            twins[text] += 1
        model, scope = metric.judge_model, reply_scope(metric)
        self._generation, self._identity = None, ""
        if model is not None and scope is not None:
            self._identity = digest(model.identity())
            self._generation = Generation.newest(session.database, scope, fresh=fresh)
        self._replies = self._unreadable = 0
        self._last_response: dict[str, str] = {}

    async def draw(
        self, jobs: Iterable[Job], on_score: Callable[[Score], None] | None = None
    ) -> dict[Job, Score]:
        """A score for every job. A failed measurement is a score with an error."""
        scores: dict[Job, Score] = {}

        async def do(job: Job) -> None:
            scores[job] = await self._measure(*job)
            if on_score is not None:
                on_score(scores[job])

        await self.session.work(jobs, do)
        return scores

    def finish(self) -> None:
        """Say that the run is over, so that the next fresh one does not resume it."""
        if self._generation is not None:
            self._generation.finish()

    async def _measure(self, position: int, repeat: int) -> Score:
        asked: Counter[str] = Counter()

        async def ask(request: Request, read: Callable[[Reply], T]) -> T:
            whole = [getattr(request, field) for field in Request.__slots__]
            question = digest([self._identity, self._slots[position], whole], 32)
            asked[question] += 1
            key = f"{question}/{repeat}/{asked[question]}"
            return await self._answer(request, read, key, position, repeat)

        try:
            score = await self.metric.measure(self.cases[position], ask)
        except NoVerdictError as error:
            return Score.failed(error.kind, str(error))
        except CalibrateError:
            raise
        except Exception as error:
            return Score.failed("exception", f"{type(error).__name__}: {error}")
        if not isinstance(score, Score):
            raise InputError(f"{self.metric.name}.measure must return a Score; got {score!r:.60}.")
        return score

    async def _answer(
        self, request: Request, read: Callable[[Reply], T], key: str, position: int, repeat: int
    ) -> T:
        model, usage, case_id = self.metric.judge_model, self.usage, self.cases[position].id
        if model is None:
            raise InputError(f"{self.metric.name} asks a model, so it must be a JudgedMetric.")
        for stored in self._generation.attempts(key) if self._generation else ():
            try:
                value = _read(stored.reply, read)
            except NoVerdictError:
                continue
            usage.from_store += 1
            usage.oldest_stored = min(stored.received_at, usage.oldest_stored or stored.received_at)
            self._note(stored, model.label, key)
            return value
        attempt = 0
        while True:
            stored = await self.session.endpoint(model).send(request, case_id, usage)
            if self._generation is not None:
                self._generation.add(key, case_id, repeat, stored)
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

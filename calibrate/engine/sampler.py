"""One metric's samples: the engine's side of `Ask`."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple, TypeVar

from calibrate.core.ask import Reply, Request
from calibrate.core.case import Case
from calibrate.core.errors import (
    CalibrateError,
    InputError,
    MissingKeyError,
    NoVerdictError,
    ProviderError,
    TransientError,
)
from calibrate.core.identity import digest, request_key
from calibrate.core.images import with_images
from calibrate.core.redaction import redact
from calibrate.core.score import Score
from calibrate.core.usage import Usage
from calibrate.engine.budget import OutOfBudgetError
from calibrate.engine.call import Call
from calibrate.engine.endpoint import Endpoint
from calibrate.engine.own_code import OwnCode, is_code, schema_order, scored, without_secrets
from calibrate.engine.session import Session
from calibrate.metrics.base import Definition, Metric
from calibrate.metrics.composite import measured
from calibrate.metrics.criteria import CriteriaMetric
from calibrate.metrics.identity import described, full_definition, reply_scope, sources_of
from calibrate.metrics.own_prompt import Prompt
from calibrate.models.hosted import HostedModel, keyed_with_all_params
from calibrate.store.leases import lease
from calibrate.store.replies import CacheKey, SampleEpoch, Stored
from calibrate.tracing.spans import note_reply

T = TypeVar("T")


ASK_AGAIN = 2
_BLOCK = 1000
_TRIAL_REPLIES = 20
_REMEMBERED_IDS = 20_000
_MOST_LOST = 0.05

_INCOMPLETE = {
    "truncated": "the reply was cut off: raise the cap in params (max_completion_tokens for "
    "OpenAI, max_tokens for Anthropic, max_new_tokens for a local model)",
    "refused": "the model refused",
    "empty": "the reply was empty",
}


class CaseSlot(NamedTuple):
    """A case, and the place of its samples in the store."""

    case: Case
    slot: str


class NotStoredError(Exception):
    """Ends a measurement that may make no call."""


class Sampler:
    """Measures cases with one metric, reusing stored replies and storing each new one at once.

    `fresh` and `since` choose the `SampleEpoch`. Samples of one `purpose` never serve another.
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
        session.options.check([metric])
        self.session, self.metric, self.generated = session, metric, generated
        seeds = (getattr(model, "params", {}).get("seed") for model in metric.models)
        self.usage = Usage(seeded=any(seed is not None for seed in seeds))
        if session.options.batch and not reuse:  # only an unfinished run's rounds may be reused
            purpose, fresh, reuse = f"{purpose} in batches", True, True
        self._reuse = reuse
        for model in metric.models:
            session.endpoint(model)  # so that the session knows how many jobs to start
        self.with_labels: Mapping[str, str] = {}
        """By id, a case's hash with its label in it, under which 0.1.0 filed its replies."""
        self._generation = self._once = None
        self._identities: dict[int, str] = {}
        self.code: OwnCode | None = None
        found, database = described(metric), session.database
        self._reusable, self._lacking = found.reusable, sources_of(metric).lacking
        if found.code or found.depends_on:
            sources_of(metric, session.root).refresh()
        if found.code:
            self.code = OwnCode(session, sources_of(metric))
            if found.reusable or purpose != "evaluation":  # whose history holds every score
                own = digest(full_definition(metric, watched=False))
                within = math.inf if found.reusable else session.options.latest
                self._generation = self.code.open(f"{purpose}/{own}", fresh, since, within)
                self._once = SampleEpoch(database, f"once/{own}") if found.reusable else None
        if not all(map(is_code, metric.models)) and (scope := reply_scope(metric)) is not None:
            scope = self._scope_in_use(purpose, scope)
            self._generation = SampleEpoch(database, f"{purpose}/{scope}", fresh=fresh, since=since)
            self._once = SampleEpoch(database, f"once/{scope}")
        self._completed: Metric | None = None
        self._completing = asyncio.Lock()
        self._twins: dict[int, int] = {}
        self._replies = self._unreadable = self._lost = 0
        self._responses: dict[tuple[str, str], None] = {}

    @property
    def sampled_at(self) -> float | None:
        """When this generation of samples was opened. None where replies are not stored."""
        return None if self._generation is None else self._generation.opened_at

    def subject(self, case: Case) -> CaseSlot:
        """Admit a case, once for all its repeats. Cases of equal text get independent samples."""
        if self._generation is None:
            return CaseSlot(case, "")
        text = case.hash(self.metric.reads)
        brief = int(text[:15], 16)  # a third of the memory of the text, over a million cases
        twin = self._twins[brief] = self._twins.get(brief, 0) + 1
        return CaseSlot(case, f"{text}/{twin}")

    @property
    def block_size(self) -> int:
        """How many cases should have all their repeats before the next ones start."""
        hosted = (model for model in self.metric.models if isinstance(model, HostedModel))
        return 1 if any(model.n > 1 or model.cache_terms for model in hosted) else _BLOCK

    @property
    def cacheable(self) -> bool:
        """Whether the prompts sent so far are long enough to cache, where a write costs extra."""
        return any(self.session.endpoint(model).cacheable for model in self.metric.models)

    @asynccontextmanager
    async def alone(self) -> AsyncIterator[None]:
        """Wait for any other process that is measuring this judge, so as to reuse its replies."""
        if self._generation is None:
            yield
            return
        session, said = self.session, f"Waiting for another run of {self.metric.name} to end."
        async with lease(
            session.database, self._generation.scope, lambda: session.options.note(said)
        ):
            self._generation.catch_up()
            yield

    async def measure(self, subject: CaseSlot, repeat: int, again: int = 0) -> Score:
        """One score. A failed measurement is a score with an error.

        `again` is how many more repeats of the case come next.
        """
        if self._lacking:
            if not self._reuse or (stored := await self.recall(subject, repeat)) is None:
                names = " and ".join(sorted(self._lacking))
                raise MissingKeyError(f"{self.metric.name} needs a key: set {names}.")
            return stored
        try:
            return await self._measure(subject, repeat, True, again)
        except OutOfBudgetError as cap:
            self.usage.unmeasured += 1
            self.usage.stopped_by, self.usage.starts_anew = str(cap), not self._reusable
            return Score.failed("budget", f"not measured: the run reached {cap}")

    async def recall(self, subject: CaseSlot, repeat: int) -> Score | None:
        """The score that stored replies give, or None where it would take a call."""
        if self._generation is None or self._generation.id is None:
            return None
        try:
            return await self._measure(subject, repeat, calls=False)
        except NotStoredError:
            return None

    def finish(self) -> None:
        """Say that the run is over. The next fresh one then starts anew, unless this fell short."""
        short = self.usage.unmeasured or self._lost > _MOST_LOST * self.usage.replies
        for epoch in () if short else {self._generation, self.code.epoch if self.code else None}:
            if epoch is not None:
                epoch.finish()

    def _scope_in_use(self, purpose: str, scope: str) -> str:
        """0.1.0 filed replies under every param. Where the store has such replies, go on there."""
        with keyed_with_all_params():
            earlier, database = reply_scope(self.metric, as_released=True), self.session.database
            if earlier == scope or SampleEpoch(database, f"{purpose}/{earlier}").id is None:
                return scope
            self._identities = {id(model): digest(model.identity()) for model in self.metric.models}
        return str(earlier)

    async def _measure(self, subject: CaseSlot, repeat: int, calls: bool, again: int = 0) -> Score:
        metric = self._completed or await self._complete(calls)
        ask = _Ask(
            self,
            CacheKey(self._generation, subject.slot, subject.case.id, repeat),
            calls,
            again,
        )
        ask.images = subject.case.images_by_mark()
        try:
            if self.code is not None:
                with self.code.watched():
                    score = await scored(metric, measured(metric, subject.case, ask))
            elif self.session.cluster is None or metric.models:
                score = await metric.measure(subject.case, ask)
            else:
                score = await self.session.cluster.measure(metric, subject.case)
        except NoVerdictError as error:
            score = Score.failed(error.kind, str(error))
        except CalibrateError:
            raise
        except (Exception, SystemExit) as error:
            ask.check()
            score = Score.failed("exception", redact(f"{type(error).__name__}: {error}"))
        ask.check()
        if not isinstance(score, Score):
            raise InputError(f"{metric.name}.measure must return a Score; got {score!r:.60}.")
        return without_secrets(score)

    async def _invoke(self, metric: Metric, case: Case, ask: "_Ask", place: CacheKey) -> Score:
        assert self.code is not None
        return await self.code.invoke(metric, case, ask, place, self.usage)

    async def _complete(self, calls: bool) -> Metric:
        async with self._completing:
            if self.generated is None:
                self.session.check()
                ask = _Ask(self, CacheKey(self._once, "", "", 0), calls)
                try:
                    self.generated = await self.metric.generate(ask)
                except (CalibrateError, NotStoredError, OutOfBudgetError):
                    raise
                except (Exception, SystemExit) as error:
                    said = redact(f"{self.metric.name} could not be set up: {error}")
                    self.session.stop(failure := ProviderError(said))
                    raise failure from None
            self._completed = self._completed or self.metric.completed(self.generated)
            return self._completed

    async def _answer(
        self, endpoint: Endpoint, call: Call, read: Callable[[Reply], T], calls: bool
    ) -> T:
        """What `read` makes of a stored reply, or else of a new one."""
        generation, usage = call.place.generation, self.usage
        if generation is not None and (self._reuse or generation is self._once):
            for stored in generation.attempts(call.place.key):
                with suppress(NoVerdictError):
                    value = _read(stored.reply, read)
                    usage.from_store += 1
                    oldest = usage.oldest_stored or stored.received_at
                    usage.oldest_stored = min(stored.received_at, oldest)
                    self._note(endpoint, call, stored, new=False)
                    return value
        if not calls:
            raise NotStoredError
        return await self._call(endpoint, call, read)

    async def _call(self, endpoint: Endpoint, call: Call, read: Callable[[Reply], T]) -> T:
        if call.place.generation is not None:
            self.session.database.open()  # a store that cannot be written must cost no call
        attempt = 0
        while True:
            try:
                stored = await endpoint.send(call)
            except TransientError:
                self._lost += 1
                raise
            self._note(endpoint, call, stored, new=True)
            self._replies += 1
            self.usage.asked_again += attempt > 0
            try:
                return _read(stored.reply, read)
            except NoVerdictError as error:
                self._unreadable += 1
                # Where most replies are unreadable, asking again only multiplies the bill.
                hopeless = self._unreadable > max(_TRIAL_REPLIES, self._replies * 0.8)
                if attempt == ASK_AGAIN or hopeless or error.kind == "refused":
                    raise
            attempt += 1

    def _note(self, endpoint: Endpoint, call: Call, stored: Stored, new: bool) -> None:
        reply, usage = stored.reply, self.usage
        note_reply(endpoint.model.label, call.request, reply, stored.seconds if new else None)
        usage.read(reply, stored.seconds)
        if reply.model:
            usage.models.setdefault(endpoint.model.label, set()).add(reply.model)
        usage.schema_refused |= "schema_refused" in reply.details
        if call.request.logprobs:
            usage.logprobs_refused |= "logprobs_refused" in reply.details
            usage.with_logprobs += bool(reply.tokens)
            usage.without_logprobs += not reply.tokens
        if reply.id:
            usage.repeated_responses += (call.question, reply.id) in self._responses
            if len(self._responses) == _REMEMBERED_IDS:
                self._responses.clear()
            self._responses[call.question, reply.id] = None


class _Ask:
    """One measurement's `Ask`. `place` holds the subject's slot where a reply's key will go."""

    __slots__ = ("_again", "_asked", "_calls", "_certain", "_ended", "_place", "_sampler", "images")

    def __init__(self, sampler: Sampler, place: CacheKey, calls: bool, again: int = 0) -> None:
        self._sampler, self._place, self._calls = sampler, place, calls
        self._again, self._certain = again, True
        self.images: Mapping[str, str] = {}
        self._asked: dict[str, int] = {}
        self._ended: Exception | None = None

    async def __call__(self, request: Request, read: Callable[[Reply], T], model: Any = None) -> T:
        sampler = self._sampler
        generation, slot, case_id, repeat = self._place
        try:
            if (model := model or sampler.metric.judge_model) is None:
                name = sampler.metric.name
                raise InputError(f"{name} asks a model, so it must be a JudgedMetric.")
            request = with_images(request, self.images) if self.images else request
            if request.images and not model.sees_images:
                raise NoVerdictError("cannot_see", f"{model.label} cannot see the case's images")
            endpoint = sampler.session.endpoint(model)
            identity = sampler._identities.get(id(model)) or endpoint.identity
            if sampler.code is not None and slot:
                generation = sampler.code.epoch if is_code(model) else generation
                slot += schema_order(request.schema)
            question = request_key(identity, slot or case_id, request)
            asked = self._asked[question] = self._asked.get(question, 0) + 1
            place = CacheKey(generation, f"{question}/{repeat}/{asked}", case_id, repeat)
            if generation and slot and (former := sampler.with_labels.get(case_id)):
                key = f"{request_key(identity, f'{former}/1', request)}/{repeat}/{asked}"
                place = place._replace(key=key) if generation.attempts(key) else place
            call = Call(request, question, place, sampler.usage, self._again, self._certain)
            value = await sampler._answer(endpoint, call, read, self._calls)
            # Most metrics build their later requests from replies, which differ between repeats.
            self._certain &= isinstance(sampler.metric._whole, CriteriaMetric | Prompt)
            return value
        except (CalibrateError, NotStoredError, OutOfBudgetError) as error:
            self._end(error)
            raise

    async def invoke(self, metric: Metric, case: Case) -> Score | None:
        """The score of a metric that is the user's own code, stored or new. None for any other."""
        sampler, (_, slot, case_id, repeat) = self._sampler, self._place
        if (code := sampler.code) is None or (key := code.key(metric)) is None:
            return None
        asked = self._asked[key] = self._asked.get(key, 0) + 1
        place = CacheKey(code.epoch, f"{key}/{slot}/{repeat}/{asked}", case_id, repeat)
        try:
            if sampler._reuse and (stored := code.stored(place, sampler.usage, self._calls)):
                return stored
            if not self._calls:
                raise NotStoredError
            return await sampler._invoke(metric, case, self, place)
        except (CalibrateError, NotStoredError, OutOfBudgetError) as error:
            self._end(error)
            raise

    def _end(self, error: Exception) -> None:
        self._ended = self._ended or error
        if isinstance(error, CalibrateError):
            self._sampler.session.stop(error)

    def check(self) -> None:
        """Raise what ended the measurement, even if the metric caught it and scored the rest."""
        if self._ended is not None:
            raise self._ended


def _read(reply: Reply, read: Callable[[Reply], T]) -> T:
    stop = "empty" if reply.stop == "done" and not reply.text.strip() else reply.stop
    if stop != "done":
        said = f": {reply.text[:120]}" if stop == "refused" and reply.text else ""
        raise NoVerdictError(stop, _INCOMPLETE[stop] + said)
    return read(reply)

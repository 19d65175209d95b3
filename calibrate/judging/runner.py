"""A judge's newest samples, from the lock or the store. Only what is missing is called."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import cached_property

from calibrate.calibration.gold import GoldSet
from calibrate.calibration.result import Calibration
from calibrate.calibration.run import calibration
from calibrate.core.case import Case
from calibrate.core.errors import MissingKeyError
from calibrate.core.ratings import Ratings
from calibrate.core.score import Score
from calibrate.engine.sampler import CaseSlot, Sampler, Scores
from calibrate.engine.session import Session
from calibrate.metrics.base import Metric
from calibrate.project.fingerprint import fingerprint
from calibrate.project.lock import Locked
from calibrate.render.progress import progress

Job = tuple[str, int]
"""A case's id, and the repeat."""


class Samples:
    """The scores that a judge has given `cases`, all from one period.

    `locks` are entries that may hold its samples, of which the first that does is used, unless
    the store has newer ones or `fresh` asks for them.
    """

    def __init__(
        self,
        session: Session,
        metric: Metric,
        cases: Sequence[Case],
        locks: Iterable[Locked | None] = (),
        *,
        fresh: bool = False,
    ) -> None:
        self.metric, self.cases = metric, cases
        self.fingerprint = fingerprint(metric)
        same = [one for one in locks if one and one.fingerprint == self.fingerprint]
        locked = same[0] if same and self.fingerprint else None
        self.sampler = Sampler(
            session,
            metric,
            fresh=fresh,
            since=locked.sampled_at if locked else None,
            generated=locked.generated if locked else None,
        )
        opened = self.sampler.sampled_at
        newer = fresh or locked is None or (opened is not None and opened > locked.sampled_at)
        self.locked = None if newer else locked
        """The entry whose samples these are, if any."""
        self.sampled_at = self.locked.sampled_at if self.locked else opened or round(time.time(), 3)
        self.scores = locked_scores(self.locked, cases) if self.locked else {}
        self.from_lock, self._unpriced = set(self.scores), set(self.scores)
        for asked, answered in self.locked.models.items() if self.locked else ():
            self.sampler.usage.models[asked] = set(answered)

    def missing(self, repeats: int) -> list[Job]:
        """Round by round, so that a provider has cached a prompt by the time it is sent again."""
        jobs = ((case.id, repeat) for repeat in range(repeats) for case in self.cases)
        return [job for job in jobs if job not in self.scores]

    async def recall(self, jobs: Iterable[Job]) -> None:
        """Take what the store has of `jobs`, with no call."""
        for case_id, repeat in jobs:
            if (score := await self.sampler.recall(self._subjects[case_id], repeat)) is not None:
                self.scores[case_id, repeat] = score
                self._unpriced.discard((case_id, repeat))

    async def draw(self, jobs: Iterable[Job], advance: Callable[[Score], None] | None) -> None:
        """Measure those of `jobs` that have no score yet."""
        wanted = [(self._subjects[job[0]], job[1]) for job in jobs if job not in self.scores]
        self.scores |= await self.sampler.draw(wanted, advance)

    async def complete(self, repeats: int) -> None:
        if missing := self.missing(repeats):
            with self.progress(len(missing)) as advance:
                await self.draw(missing, advance)
        self.sampler.finish()

    def progress(self, total: int) -> AbstractContextManager[Callable[[Score], None]]:
        shown = not self.sampler.session.options.batch
        return progress(self.metric.name, total, self.sampler.usage, shown)

    def result(self, gold: GoldSet, scores: Scores | None = None) -> Calibration:
        scores = self.scores if scores is None else scores
        usage = self.sampler.usage
        if self._unpriced and (seconds := self.rates["seconds"]) is not None:
            usd, verdicts = self.rates["usd_per_1000"], len(scores)
            total = None if usd is None else usd * verdicts / 1000
            usage = replace(
                usage, replies=verdicts, reply_usd=total, reply_seconds=seconds * verdicts
            )
        return calibration(self.metric, gold, scores, usage)

    @property
    def rates(self) -> dict[str, float | None]:
        """What a verdict costs and how long it takes: by the replies read, or else by the lock."""
        usage, read = self.sampler.usage, len(self.scores) - len(self._unpriced)
        if not (read and usage.replies):
            known = self.locked.figures if self.locked else {}
            return {name: known.get(name) for name in ("usd_per_1000", "seconds")}
        usd = None if usage.reply_usd is None else 1000 * usage.reply_usd / read
        return {"usd_per_1000": usd, "seconds": usage.reply_seconds / read}

    async def on_other_cases(
        self, gold: GoldSet, repeats: int, locked: Locked | None
    ) -> Calibration:
        """The same judge on another gold set. Where a call has no key, the case is unanswered."""
        reads = self.metric.reads
        ours = {(case.id, case.hash(reads)) for case in self.cases}
        same = {case.id for case in gold.cases if (case.id, case.hash(reads)) in ours}
        others = [case for case in gold.cases if case.id not in same]
        known = locked is not None and self.fingerprint and locked.fingerprint == self.fingerprint
        scores = locked_scores(locked, others) if locked and known else {}
        scores |= {job: score for job, score in self.scores.items() if job[0] in same}
        subjects = [
            self._subjects[c.id] if c.id in same else self.sampler.subject(c) for c in gold.cases
        ]
        jobs = [
            (one, r) for r in range(repeats) for one in subjects if (one.case.id, r) not in scores
        ]
        with suppress(MissingKeyError):
            scores |= await self.sampler.draw(jobs)
        return self.result(gold, scores)

    @cached_property
    def _subjects(self) -> dict[str, CaseSlot]:
        return {case.id: self.sampler.subject(case) for case in self.cases}


def locked_result(locked: Locked, name: str, gold: GoldSet) -> Calibration:
    """The accepted judge, at its own threshold, against today's labels."""
    scale, scores = gold.human_labels.scale, locked_scores(locked, gold.cases)
    fits = scale.kind == "ordinal" and len(locked.cuts or ()) == len(scale.levels) - 1
    samples = ((*job, score) for job, score in scores.items())
    verdicts = Ratings.from_scores(
        name, samples, scale, locked.threshold, locked.cuts if fits else None
    )
    return Calibration(
        name=name, criterion=gold.criterion, human_labels=gold.human_labels, verdicts=verdicts
    )


def locked_scores(locked: Locked, cases: Iterable[Case]) -> Scores:
    """The entry's scores for those of `cases` whose text is unchanged."""
    return {
        (case.id, repeat): score
        for case in cases
        for repeat, score in enumerate(locked.scores(case.id, case.hash(locked.reads)))
    }

"""A judge's newest samples, from the lock or the store. Only what is missing is called."""

import time
from collections.abc import Iterable, Sequence
from functools import cached_property

from calibrate.api.gold import Gold
from calibrate.api.run import calibration
from calibrate.calibration.result import Calibration
from calibrate.core.case import Case
from calibrate.engine.sampler import Sampler, Scores, Subject
from calibrate.engine.session import Session
from calibrate.metrics.base import Metric
from calibrate.project.fingerprint import fingerprint
from calibrate.project.lock import Locked
from calibrate.report.progress import progress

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
            since=locked and locked.sampled_at,  # type: ignore[arg-type]
            generated=locked and locked.generated,  # type: ignore[arg-type]
        )
        opened = self.sampler.sampled_at
        newer = fresh or locked is None or (opened is not None and opened > locked.sampled_at)
        self.locked = None if newer else locked
        """The entry whose samples these are, if any."""
        self.sampled_at = self.locked.sampled_at if self.locked else opened or round(time.time(), 3)
        self.scores = locked_scores(self.locked, cases) if self.locked else {}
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

    async def draw(self, jobs: Iterable[Job]) -> None:
        """Measure those of `jobs` that have no score yet."""
        wanted = [(self._subjects[job[0]], job[1]) for job in jobs if job not in self.scores]
        if wanted:
            with progress(self.metric.name, len(wanted), self.sampler.usage, True) as advance:
                self.scores |= await self.sampler.draw(wanted, advance)

    def result(self, gold: Gold) -> Calibration:
        return calibration(self.metric, gold, self.scores, self.sampler.usage)

    @cached_property
    def _subjects(self) -> dict[str, Subject]:
        return {case.id: self.sampler.subject(case) for case in self.cases}


def locked_scores(locked: Locked, cases: Iterable[Case]) -> Scores:
    """The entry's scores for those of `cases` whose text is unchanged."""
    return {
        (case.id, repeat): score
        for case in cases
        for repeat, score in enumerate(locked.scores(case.id, case.hash(locked.reads)))
    }

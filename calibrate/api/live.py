"""New calls to a judge whose result is already in hand."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from calibrate.calibration.analysis import Results, single
from calibrate.calibration.result import Calibration
from calibrate.core.case import Case
from calibrate.core.errors import InputError
from calibrate.core.ratings import Ratings
from calibrate.core.scale import Scale
from calibrate.engine.sampler import CaseSlot, Sampler, Scores
from calibrate.engine.session import Session
from calibrate.judging.status import standing
from calibrate.metrics.base import Definition, Metric
from calibrate.metrics.function import as_metric
from calibrate.project.judges import Judge
from calibrate.render.progress import progress


def locked_steps(judge: Judge) -> Definition | None:
    """What a model wrote for the judge when it was accepted, so that this is the same judge."""
    return standing(judge.metric, judge.project.root).generated


def metric_behind(
    results: Results, judge: Metric | Callable[[Case], Any]
) -> tuple[Calibration, Metric]:
    """The one result, and `judge` as a metric, having checked that they belong together."""
    result = single(results)
    if isinstance(judge, Metric) and result.definition not in (None, judge.definition()):
        raise InputError(f"the result for {result.name} was not measured with this judge.")
    if not result.texts:
        raise InputError("calling the judge needs the cases' text. Give `cases` to `agree`.")
    return result, as_metric(judge, scale=result.scale)


class Caller:
    """Sets new samples of a metric against a result's labels. They serve `purpose` alone."""

    def __init__(
        self, session: Session, metric: Metric, result: Calibration, purpose: str, **options: Any
    ) -> None:
        self.metric, self.result = metric, result
        self.sampler = Sampler(session, metric, purpose=purpose, **options)

    async def judge(self, versions: Sequence[Sequence[Case]], repeats: int) -> list[Calibration]:
        """A result for each version of the cases. The calls interleave, to share any drift."""
        metric, sampler, scale = self.metric, self.sampler, self.result.scale
        subjects = [list(map(sampler.subject, cases)) for cases in versions]
        jobs = [
            (at, subject, repeat)
            for repeat in range(repeats)
            for alike in zip(*subjects, strict=True)
            for at, subject in enumerate(alike)
        ]
        scores: list[Scores] = [{} for _ in versions]

        async def do(job: tuple[int, CaseSlot, int]) -> None:
            at, subject, repeat = job
            score = scores[at][subject.case.id, repeat] = await sampler.measure(subject, repeat)
            advance(score)

        with progress(metric.name, len(jobs), sampler.usage, True) as advance:
            await sampler.session.work(jobs, do)
        sampler.finish()
        return [
            replace(self.result, verdicts=ratings_of(metric, some, scale), usage=sampler.usage)
            for some in scores
        ]


def ratings_of(metric: Metric, scores: Scores, scale: Scale) -> Ratings:
    samples = ((*job, scores[job]) for job in sorted(scores))
    return Ratings.from_scores(metric.name, samples, scale, metric.threshold, metric.cuts)

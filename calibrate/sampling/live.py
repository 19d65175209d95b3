"""`sample` and `estimate` for the judges of calibrate.toml, which are called on the pool."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from calibrate.calibration.gold import gold_of, require_fields
from calibrate.calibration.run import current_calibrations
from calibrate.core.case import Case
from calibrate.core.errors import InputError
from calibrate.core.scale import Scale
from calibrate.data.cases import CaseSet, read_cases
from calibrate.engine.options import RunOptions
from calibrate.judging.runner import JudgeRunner, each_judge
from calibrate.project.judges import Judge
from calibrate.sampling.correction import CARRYING, Correction, check_design
from calibrate.sampling.estimate import corrected, fitted, own_traffic
from calibrate.sampling.parts import rates_by
from calibrate.sampling.pool import Pool, own_pool
from calibrate.sampling.result import PassRate, Rates
from calibrate.sampling.sample import Queue, queue, sample
from calibrate.sampling.traffic import Traffic, kept_by, split


@dataclass(frozen=True)
class Question:
    """What `estimate` was asked."""

    traffic: Sequence[Path]
    design: str | None
    pass_at: str | None
    by: str | None
    where: Mapping[str, str]


async def sample_judge(
    judge: Judge,
    size: int,
    seed: int,
    options: RunOptions,
    by: str | None = None,
    pass_at: str | None = None,
    where: Mapping[str, str] | None = None,
) -> Queue:
    """The judge is called on whatever it has not yet judged."""
    config = judge.config
    if by or where:
        _parts(_cases(judge, None, where), by)
    if _has_labels(judge):
        results = await current_calibrations([judge], options, unlabelled=True)
        return sample(results, size=size, seed=seed, by=by, pass_at=pass_at, where=where)
    cases, scale = _cases(judge, None, where), judge.metric.labels or Scale.binary()
    (pool,) = await each_judge(
        [judge], lambda runner, _: _judged(runner, judge, cases, scale, config.repeats), options
    )
    return queue(judge.metric.name, pool, None, size, config.min_kappa, seed, by, pass_at)


async def estimate_judges(
    judges: Sequence[Judge], asked: Question, options: RunOptions
) -> list[PassRate | Rates]:
    """Each judge is called once on every case of the traffic that needs it."""
    # Without labels, parts can still be compared in the judge's opinion.
    labelled = [judge for judge in judges if asked.by is None or _has_labels(judge)]
    pools = []
    for judge in judges:
        known: Collection[str] = ()
        if judge in labelled:
            people = gold_of(judge).reference
            check_design(asked.design, asked.pass_at, people)
            known = people.ids
        found = [_cases(judge, file, asked.where) for file in asked.traffic]
        found = found or [_cases(judge, None, asked.where)]
        parts = [part for cases in found for part in _parts(cases, asked.by)]
        pools.append(parts if asked.traffic else [_without(part, known) for part in parts])
        if not (asked.by or any(part.cases for part in pools[-1])):
            raise InputError(
                f"every case of {found[0].source} has a label. Add the traffic to it, or name a "
                "file of cases with --traffic."
            )
    results = await current_calibrations(labelled, options) if labelled else []

    async def one(runner: JudgeRunner, at: int) -> PassRate | Rates:
        judge = judges[at]
        result = results[labelled.index(judge)] if judge in labelled else None
        scale = result.scale if result else judge.metric.labels or Scale.binary()
        labels = None
        if result is not None:
            labels = Correction.of(result.where(**asked.where), asked.design, asked.pass_at)
        if labels and asked.by is None:
            labels.check()
        judged = [await _judged(runner, judge, part, scale, 1) for part in pools[at] if part.cases]
        traffic = [Traffic.of(pool, asked.pass_at) for pool in judged]
        if labels is None:
            name, criterion = judge.metric.name, judge.config.criterion
            return rates_by(name, criterion, Traffic.joined(traffic), asked.by or "", None)
        own = Traffic.of(own_pool(labels.result), asked.pass_at)
        if asked.traffic:
            whole = Traffic.joined(traffic)
            return corrected(fitted(labels, whole, own, asked.by), whole, asked.by)
        whole = Traffic.joined(
            traffic if labels.design in CARRYING and traffic else [own, *traffic]
        )
        return corrected(labels, own_traffic(labels, whole), asked.by)

    return await each_judge(judges, one, options)


def _has_labels(judge: Judge) -> bool:
    return judge.config.labels is None or judge.project.file(judge.config.labels).exists()


def _cases(
    judge: Judge, file: Path | None = None, where: Mapping[str, str] | None = None
) -> CaseSet:
    """The cases of `file`, or else the judge's own, checked for it."""
    config, metric = judge.config, judge.metric
    found = read_cases(file or judge.cases_file, config.columns, config.encoding)
    found = found if file else _without(found, metric.example_cases)
    if where:
        kept = kept_by({case.id: case.metadata for case in found.cases}, where)
        found = replace(found, cases=[case for case in found.cases if case.id in kept])
    if not found.cases:
        raise InputError(f"{found.source} holds no case to judge.")
    require_fields(metric, found.cases, found.source)
    return found


def _without(found: CaseSet, ids: Collection[str]) -> CaseSet:
    known = set(ids)
    return replace(found, cases=[c for c in found.cases if c.id not in known]) if known else found


def _parts(found: CaseSet, by: str | None) -> list[CaseSet]:
    """Each part is judged apart, which shows the model that answered for it."""
    if by is None:
        return [found]
    cases: list[Case] = list(found.cases)
    parts = split([case.id for case in cases], [case.metadata for case in cases], by)
    return [replace(found, cases=[cases[at] for at in rows.tolist()]) for rows in parts.values()]


async def _judged(
    runner: JudgeRunner, judge: Judge, cases: CaseSet, scale: Scale, repeats: int
) -> Pool:
    run = runner.resume(judge.metric, cases.cases)
    await run.complete(repeats)
    about = {case.id: case.metadata for case in cases.cases}
    models = {name for some in run.usage.models.values() for name in some}
    locked = {name for some in run.locked.models.values() for name in some} if run.locked else set()
    verdicts = run.ratings(scale, judge.config.criterion)
    return Pool(
        verdicts, cases.groups(), run.usage.doubts, about, sorted(models - locked or models)
    )

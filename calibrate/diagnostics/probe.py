"""Probing a judge for bias, from its recorded verdicts and with live calls."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from calibrate.calibration.analysis import Results, aligned, listed, sharing_labels
from calibrate.calibration.bias import LEAST_CASES, LIVE, Probers, recorded_probers
from calibrate.calibration.result import Calibration
from calibrate.calibration.run import metric_behind, with_verdicts
from calibrate.core.errors import InputError
from calibrate.core.inputs import FilePath
from calibrate.core.usage import Usage
from calibrate.diagnostics.perturb import edit_probe, versions
from calibrate.diagnostics.result import Diagnoses, Diagnosis, diagnose, suspects
from calibrate.engine.options import RunOptions
from calibrate.engine.sync import synchronous
from calibrate.judging.runner import JudgeRunner, each_judge
from calibrate.metrics.base import Metric
from calibrate.metrics.function import MetricLike
from calibrate.project.config import root_or_default
from calibrate.project.judges import Judge


@dataclass(frozen=True)
class LiveProbes:
    """How many calls the live probes make: `repeats` on each of four texts of `limit` cases."""

    limit: int = 100
    repeats: int = 2
    fresh: bool = False

    def __post_init__(self) -> None:
        if self.limit < LEAST_CASES or self.repeats < 2:
            raise InputError(
                f"live probes need a limit of {LEAST_CASES} cases or more, and 2 repeats or more "
                f"to tell bias from jitter; got {self.limit} and {self.repeats}."
            )


async def call_probes(
    runner: JudgeRunner, metric: Metric, result: Calibration, edits: Sequence[str], live: LiveProbes
) -> tuple[Probers, list[str], Usage]:
    """Judge the cases edited, and afresh as they stand, so that drift is not taken for bias."""
    plain, changed = versions(result, edits, live.limit)
    runs = [runner.start(metric, plain, purpose="probe", fresh=live.fresh)]
    for cases in changed.values():
        runs.append(runs[-1].on(cases))
    await runs[0].complete(live.repeats, *runs[1:])
    control, *others = (with_verdicts(result, run) for run in runs)
    probers, doubts, people = {}, control.doubts, result.human_labels
    for name, one in zip(changed, others, strict=True):
        probers[name] = partial(edit_probe, name, people, control.verdicts, one.verdicts)
        doubts += [f"With {name}: {doubt}" for doubt in one.doubts if doubt not in doubts]
    return probers, doubts, runs[0].usage


async def probe_async(
    results: Results,
    judge: MetricLike | None = None,
    *,
    own: str | None = None,
    limit: int = LiveProbes.limit,
    repeats: int = LiveProbes.repeats,
    fresh: bool = False,
    max_cost: float | None = None,
    max_calls: int | None = None,
    concurrency: int | None = None,
    root: FilePath | None = None,
) -> Diagnoses:
    """Look for a judge's biases, its weak slices, and labels that are likely to be wrong.

    Args:
        results: What `agree` or `calibrate_judge` returned.
        judge: The judge behind the result. Only with it is a model called: the judge is then
            also tried on reformatted, padded and injected answers.
        own: The name that the cases' metadata has for the judge's own model, or `KEY=NAME`.
        limit: The most cases to edit for the live probes.
        repeats: How many times to judge each edited text.
        fresh: Draw new samples instead of reusing stored replies.
        max_cost: Stop at this many US dollars.
        max_calls: Stop at this many requests.
        concurrency: How many calls to make at once. By default it adapts to the provider.
        root: The folder of the store and the lock. By default that of calibrate.toml, or here.

    Example:
        >>> from calibrate import agree
        >>> probe(agree(["pass", "fail"] * 50, ["pass"] * 70 + ["pass", "fail"] * 15)).flagged
        ['leniency']
    """
    found = listed(results)
    if judge is None:
        return _gathered(found, [diagnose(one, recorded_probers(one, own)) for one in found])
    result, metric = metric_behind(found, judge)
    options = RunOptions(max_cost=max_cost, max_calls=max_calls)
    live = LiveProbes(limit, repeats, fresh)
    async with JudgeRunner(root_or_default(root), options, concurrency) as runner:
        return _gathered(found, [await _diagnose(runner, metric, result, own, live)])


probe = synchronous(probe_async)


async def probe_judges(
    judges: Sequence[Judge],
    results: Sequence[Calibration],
    own: str | None,
    live: LiveProbes,
    options: RunOptions,
) -> Diagnoses:
    """Every probe, the live ones too, on a project's judges."""

    async def one(runner: JudgeRunner, at: int) -> Diagnosis:
        return await _diagnose(runner, judges[at].metric, results[at], own, live)

    return _gathered(results, await each_judge(judges, one, options))


async def _diagnose(
    runner: JudgeRunner, metric: Metric, result: Calibration, own: str | None, live: LiveProbes
) -> Diagnosis:
    called, doubts, usage = await call_probes(runner, metric, result, LIVE, live)
    return diagnose(result, {**recorded_probers(result, own), **called}, doubts, usage)


def _gathered(results: Sequence[Calibration], diagnoses: list[Diagnosis]) -> Diagnoses:
    doubtful = [one for some in sharing_labels(results) for one in suspects(aligned(some))]
    return Diagnoses(diagnoses, doubtful)

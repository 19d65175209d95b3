"""Probing a judge for bias, from its recorded verdicts and with live calls."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from calibrate.calibration.analysis import Results, listed, sharing_labels
from calibrate.calibration.bias import LEAST_CASES
from calibrate.calibration.result import Calibration
from calibrate.core.errors import InputError
from calibrate.core.usage import Usage
from calibrate.diagnostics.result import (
    LIVE,
    Diagnoses,
    Diagnosis,
    Probers,
    check_names,
    diagnose,
    recorded_probers,
    run_probers,
)
from calibrate.diagnostics.suspects import suspects
from calibrate.engine.session import Session
from calibrate.engine.sync import synchronous
from calibrate.project.config import root_or_default
from calibrate.stats.effects import LEVEL

if TYPE_CHECKING:
    from calibrate.core.case import Case
    from calibrate.engine.options import RunOptions
    from calibrate.engine.session import Session
    from calibrate.metrics.base import Definition, Metric
    from calibrate.project.judges import Judge

LIVE_CASES = 100
LIVE_REPEATS = 2


@dataclass(frozen=True)
class Live:
    """How many calls the live probes make: `repeats` on each of four texts of `limit` cases."""

    limit: int = LIVE_CASES
    repeats: int = LIVE_REPEATS
    fresh: bool = False

    def __post_init__(self) -> None:
        if self.limit < LEAST_CASES or self.repeats < 2:
            raise InputError(
                f"live probes need a limit of {LEAST_CASES} cases or more, and 2 repeats or more "
                f"to tell bias from jitter; got {self.limit} and {self.repeats}."
            )


async def probe_async(
    results: Results,
    judge: "Metric | Callable[[Case], Any] | None" = None,
    *,
    own: str | None = None,
    limit: int = LIVE_CASES,
    repeats: int = LIVE_REPEATS,
    fresh: bool = False,
    max_cost: float | None = None,
    max_calls: int | None = None,
    concurrency: int | None = None,
    root: str | Path | None = None,
) -> Diagnoses:
    """Look for a judge's biases, its weak slices, and labels that are likely to be wrong.

    `results` is what `agree` or `calibrate_judge` returned. No model is called unless the `judge`
    behind a result is given: it is then also tried on reformatted, padded and injected answers.
    `own` is the name that the cases' metadata has for the judge's own model, or `KEY=NAME`.
    """
    found = listed(results)
    if judge is None:
        return _gathered(found, [diagnose(one, recorded_probers(one, own)) for one in found])
    from calibrate.api.live import metric_behind
    from calibrate.engine.options import RunOptions

    result, metric = metric_behind(found, judge)
    options = RunOptions(max_cost=max_cost, max_calls=max_calls)
    options.check([metric])
    async with Session(root_or_default(root), concurrency, options) as session:
        live = Live(limit, repeats, fresh)
        return _gathered(found, [await _diagnose(session, metric, result, own, live)])


probe = synchronous(probe_async)


async def probe_judges(
    judges: Sequence["Judge"],
    results: Sequence[Calibration],
    own: str | None,
    live: Live,
    options: "RunOptions",
) -> Diagnoses:
    """Every probe, the live ones too, on a project's judges."""
    from calibrate.api.live import locked_steps
    from calibrate.calibration.run import each_judge

    async def one(at: int) -> Diagnosis:
        judge = judges[at]
        async with Session(judge.project.root, judge.config.concurrency, options) as session:
            steps = locked_steps(judge)
            return await _diagnose(session, judge.metric, results[at], own, live, steps)

    return _gathered(results, await each_judge(judges, one, options))


async def check_limits(
    result: Calibration,
    limits: Mapping[str, float],
    metric: "Metric | None" = None,
    session: "Session | None" = None,
    *,
    fresh: bool = False,
    generated: "Definition | None" = None,
) -> tuple[list[str], list[str]]:
    """For the gate: the reasons to fail on `max_bias`, and the reasons to be inconclusive.

    A bias over its limit fails if noise does not explain it, and is inconclusive if noise might.
    """
    check_names(limits)
    probers, failures, doubts = dict(recorded_probers(result, None)), [], list[str]()
    if (edits := [name for name in LIVE if name in limits]) and metric and session:
        live = Live(fresh=fresh)
        called, doubts, _ = await _call(session, metric, result, edits, live, generated)
        probers |= called
    probes, skipped = run_probers({name: probers[name] for name in limits if name in probers})
    for name, limit in limits.items():
        if (found := probes.get(name)) is None:
            other = "needs a judge to call" if name in LIVE else "does not apply to this scale"
            doubts.append(f"max_bias limits {name}, but that probe {skipped.get(name, other)}.")
        elif found.size > limit + 1e-12:
            over = f"The {name} bias is {found.size:.2f}, over its limit of {limit:g}"
            if found.p <= LEVEL:
                failures.append(f"{over}. See: calibrate probe{' --live' * (name in LIVE)}")
            else:
                doubts.append(f"{over}, but noise could explain it.")
    return failures, doubts


async def _diagnose(
    session: "Session",
    metric: "Metric",
    result: Calibration,
    own: str | None,
    live: Live,
    generated: "Definition | None" = None,
) -> Diagnosis:
    called, doubts, usage = await _call(session, metric, result, LIVE, live, generated)
    return diagnose(result, {**recorded_probers(result, own), **called}, doubts, usage)


async def _call(
    session: "Session",
    metric: "Metric",
    result: Calibration,
    edits: Sequence[str],
    live: Live,
    generated: "Definition | None",
) -> tuple[Probers, list[str], Usage]:
    """Judge the cases edited, and afresh as they stand, so that drift is not taken for bias."""
    from calibrate.api.live import Caller
    from calibrate.diagnostics.perturb import edit_probe, versions

    caller = Caller(session, metric, result, "probe", fresh=live.fresh, generated=generated)
    plain, changed = versions(result, edits, live.limit)
    control, *others = await caller.judge([plain, *changed.values()], live.repeats)
    probers, doubts = {}, control.doubts
    for name, one in zip(changed, others, strict=True):
        probers[name] = partial(
            edit_probe, name, result.human_labels, control.verdicts, one.verdicts
        )
        doubts += [f"With {name}: {doubt}" for doubt in one.doubts if doubt not in doubts]
    return probers, doubts, caller.sampler.usage


def _gathered(results: Sequence[Calibration], diagnoses: list[Diagnosis]) -> Diagnoses:
    return Diagnoses(diagnoses, [one for some in sharing_labels(results) for one in suspects(some)])

"""Calling a judge on edited answers, for the live probes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from calibrate.calibration.bias import LEAST_CASES, Probers
from calibrate.calibration.result import Calibration
from calibrate.calibration.run import with_verdicts
from calibrate.core.errors import InputError
from calibrate.core.usage import Usage
from calibrate.diagnostics.perturb import edit_probe, versions
from calibrate.judging.runner import JudgeRunner
from calibrate.metrics.base import Metric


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

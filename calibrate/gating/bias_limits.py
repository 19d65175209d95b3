"""The gate's rule for `max_bias`."""

from collections.abc import Mapping

from calibrate.calibration.bias import LIVE, recorded_probers, run_probers
from calibrate.calibration.result import Calibration
from calibrate.core.verdict import Verdict
from calibrate.diagnostics.live import LiveProbes, call_probes
from calibrate.gating.limits import Violation
from calibrate.judging.runner import JudgeRunner
from calibrate.metrics.base import Metric
from calibrate.stats.interval import LEVEL


async def bias_violations(
    result: Calibration,
    limits: Mapping[str, float],
    metric: Metric,
    runner: JudgeRunner,
    *,
    fresh: bool = False,
) -> list[Violation]:
    """A bias over its limit fails if noise does not explain it, and is otherwise inconclusive."""
    probers, failures, doubts = dict(recorded_probers(result, None)), [], list[str]()
    if edits := [name for name in LIVE if name in limits]:
        called, doubts, _ = await call_probes(
            runner, metric, result, edits, LiveProbes(fresh=fresh)
        )
        probers |= called
    probes, skipped = run_probers({name: probers[name] for name in limits if name in probers})
    for name, limit in limits.items():
        if (found := probes.get(name)) is None:
            why = skipped.get(name, "does not apply to this scale")
            doubts.append(f"max_bias limits {name}, but that probe {why}.")
        elif found.size > limit + 1e-12:
            over = f"The {name} bias is {found.size:.2f}, over its limit of {limit:g}"
            if found.p <= LEVEL:
                failures.append(f"{over}. See: calibrate probe{' --live' if name in LIVE else ''}")
            else:
                doubts.append(f"{over}, but noise could explain it.")
    return [
        *(Violation("bias", Verdict.FAIL, failure) for failure in failures),
        *(Violation("bias", Verdict.INCONCLUSIVE, doubt) for doubt in doubts),
    ]

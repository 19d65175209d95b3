"""How an edit moved a judge: its kappa since the last run, and the cases fixed and broken."""

from dataclasses import dataclass

from calibrate.stats.interval import Estimate


@dataclass(frozen=True)
class Progress:
    """A run beside the last one of the judge before it changed, on the cases that both answered."""

    run: int
    """The earlier run's number in the history."""
    cases: int
    before: float | None
    after: float | None
    change: Estimate
    fixed: list[str]
    """The ids of disagreements that are gone."""
    broken: list[str]
    """Those that are new, and the cases that it got right and now leaves unanswered."""

"""Evaluating a traced application from a plain loop."""

import asyncio
from collections.abc import Iterator
from functools import cached_property

from calibrate.core.case import Case
from calibrate.core.errors import InputError
from calibrate.engine.sync import run_sync
from calibrate.evaluation.application import FILLS, Attempt
from calibrate.evaluation.evaluate import EvaluationPlan
from calibrate.evaluation.result import Evaluation
from calibrate.tracing import current


class evaluating(EvaluationPlan):
    """Evaluate an application that is marked with `observe`, from a loop of your own.

    It yields each case for you to call the application. The answer is what the last outermost
    observed call returned. The cases are scored when the loop ends, and `result` holds the
    outcome. In async code, where the loop may only have started tasks, they are scored when
    `result` is read.

    Args:
        cases: The cases, in any form that `evaluate` takes.
        metrics: The metrics. The other arguments are also those of `evaluate`, less `app`.

    Example:
        >>> from calibrate import DisplayConfig, observe
        >>> answer = observe(lambda question: "30 days")
        >>> cases, quiet = [Case(input="Refund window?")], DisplayConfig(print_results=False)
        >>> run = evaluating(cases, lambda case: "30" in case.actual_output, display_config=quiet)
        >>> for case in run:
        ...     _ = answer(case.input)
        >>> run.result.check()
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        self._cases: dict[str, Case] = {}
        self._traces: dict[tuple[str, int], current.Trace] = {}
        self._complete = False

    def __iter__(self) -> Iterator[Case]:
        if self._cases:
            raise InputError("these cases have been gone through. Call evaluating again.")
        runner = self.runner()
        try:
            self.scorer(runner)  # refuses a judge now, before the application is paid for
        finally:
            runner.session.database.close()
        outer = current.ambient, current.place.get()
        try:
            for case in self.checked(FILLS):
                self._cases[case.id] = case
                for repeat in range(self.repeats):
                    current.ambient = self._traces[case.id, repeat] = current.Trace(case.id)
                    current.place.set((current.ambient, None))
                    yield case
        finally:
            current.ambient = outer[0]
            current.place.set(outer[1])
        self._complete = True
        if not _loop_is_running():
            _ = self.result

    @cached_property
    def result(self) -> Evaluation:
        if not self._complete:
            raise InputError("the loop has not reached the last case. To run fewer, pass fewer.")

        async def recorded(case: Case, repeat: int) -> Attempt:
            trace = self._traces.pop((case.id, repeat))
            if not trace.calls:
                return Attempt(trace, error=InputError("nothing marked with @observe was called"))
            last = trace.calls[-1]
            if last.error is not None or last.seconds is None:
                return Attempt(trace, error=InputError(last.error or f"{last.name} had not ended"))
            return Attempt(trace)

        return run_sync(self.run(self._cases.values(), recorded))


def _loop_is_running() -> bool:
    try:
        return asyncio.get_running_loop().is_running()
    except RuntimeError:
        return False

"""The pytest plugin. Every pytest run loads this module, and the rest only once a test needs it.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import os
import time
from collections.abc import Generator
from types import FunctionType, MethodType
from typing import Any

import pytest

from calibrate.tracing import current

TRACKING = "CALIBRATE_TRACKING"
_MOST_FUNCTIONS = 200


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("calibrate").addoption
    add("--calibrate-repeat", type=int, default=1, metavar="N", help="Run each test N times.")
    add("--calibrate-cache", action="store_true", help="Reuse judges' stored replies.")
    add("--calibrate-identifier", metavar="NAME", help="A name for this run in the history.")
    add("--calibrate-no-judges", action="store_true", help="Skip whatever would ask a model.")
    add(
        "--calibrate-require-calibrated",
        action="store_true",
        dest="calibrate_required",
        help="Refuse a judge that is not in calibrate.lock as it stands.",
    )
    parser.addini("calibrate_tracking", "Store results in the history.", "bool", True)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "untraced: calibrate neither records nor scores components")
    flags, off = config.option, ("0", "false", "no", "off")
    flags.calibrate_start = str(config.invocation_params.dir)
    flags.calibrate_tracking = (
        config.getini("calibrate_tracking") and os.environ.get(TRACKING, "").lower() not in off
    )
    config.pluginmanager.register(_Watcher(config))
    if flags.calibrate_repeat != 1:
        from calibrate.pytest_plugin.repeats import RepeatPlugin

        config.pluginmanager.register(RepeatPlugin(config))


class _Watcher:
    """Notices whether a test uses calibrate, at a cost of microseconds."""

    def __init__(self, config: pytest.Config) -> None:
        self.config, self.started_at = config, time.time()
        self.test: current.RunningTest | None = None
        self.outer = current.test, current.ambient  # pytest may be running inside a test

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        given = getattr(getattr(item, "callspec", None), "params", {})
        test = current.RunningTest(item.nodeid, given.get(current.REPEAT, 0), self.config.option)
        cases = (
            value for value in given.values() if type(value).__module__ == "calibrate.core.case"
        )
        test.case = next((value for value in cases if type(value).__name__ == "Case"), None)
        test.parameter = test.case
        current.test = self.test = test
        self.item = item
        current.ambient = None if item.get_closest_marker("untraced") else self.test

    # The older style of wrapper is the one that every release of pluggy has.
    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, None]:
        __tracebackhide__ = True
        own, inherited = (
            getattr(getattr(item, owner, None), current.UNIT, None) for owner in ("obj", "cls")
        )
        if self.test is not None and (own or inherited):
            from calibrate.pytest_plugin.units import begin_unit

            begin_unit(self.test, item, own or inherited)
        _conclude(self.test, (yield))

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_teardown(self) -> Generator[None, Any, None]:
        __tracebackhide__ = True
        earlier = len(self.test.calls) if self.test else 0
        outcome = yield
        if self.test is not None and len(self.test.calls) > earlier:
            self.test.calls, self.test.unjudged = self.test.calls[earlier:], False
            _conclude(self.test, outcome)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if (test := self.test) is not None:
            test.reports.append(report)
            if report.when == "teardown":
                self.test, (current.test, current.ambient) = None, self.outer
                # An application that raises never reaches the assertion, and must still count.
                crashed = any(one.failed for one in test.reports) and _asserts(self.item)
                if test.assertions or test.case or test.unit or crashed:
                    from calibrate.pytest_plugin.outcomes import attach

                    attach(test, report)
                test.closed = True
        # Under xdist a worker's report, with what is attached, comes through here a second time.
        if hasattr(report, "calibrate") and not hasattr(self.config, "workerinput"):
            from calibrate.pytest_plugin.gathering import gatherer

            gatherer(self.config, self.started_at).add(report.calibrate)

    def pytest_unconfigure(self) -> None:
        current.test, current.ambient = self.outer


def _conclude(test: current.RunningTest | None, outcome: Any) -> None:
    __tracebackhide__ = True
    failure = outcome.excinfo[1] if outcome.excinfo else None
    if test is None or not isinstance(failure, Exception | None):
        return
    test.raised = test.raised or not isinstance(failure, AssertionError | None)
    if test.unjudged or any(span.metrics for span in test.spans):
        from calibrate.pytest_plugin.outcomes import conclude_test

        try:
            conclude_test(test, failure)
        except (Exception, pytest.skip.Exception) as error:
            if not hasattr(outcome, "force_exception"):  # before pluggy 1.1
                raise
            outcome.force_exception(error)


def _asserts(item: pytest.Item) -> bool:
    """Whether a test would have called `assert_test`: itself, or through a fixture or a helper."""
    waiting = [getattr(item, "obj", None), *(getattr(item, "funcargs", None) or {}).values()]
    seen: set[object] = set()
    while waiting and len(seen) < _MOST_FUNCTIONS:
        function = waiting.pop()
        function = function.__func__ if isinstance(function, MethodType) else function
        if not isinstance(function, FunctionType) or function in seen:
            continue
        seen.add(function)
        names = function.__code__.co_names
        if any(name.startswith("assert_test") for name in (function.__name__, *names)):
            return True
        owner = vars(getattr(item, "cls", None) or object)
        waiting += [function.__globals__.get(name) or owner.get(name) for name in names]
        waiting.append(getattr(function, "__wrapped__", None))
    return False

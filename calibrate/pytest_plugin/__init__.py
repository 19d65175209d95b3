"""The pytest plugin. Every pytest run loads this module, and the rest only once a test needs it.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import os
import time
from collections.abc import Generator

import pytest

from calibrate.tracing import current

TRACKING = "CALIBRATE_TRACKING"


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
        current.ambient = None if item.get_closest_marker("untraced") else self.test

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        __tracebackhide__ = True
        if (test := self.test) is None:
            return (yield)
        own, inherited = (
            getattr(getattr(item, owner, None), current.UNIT, None) for owner in ("obj", "cls")
        )
        if own or inherited:
            from calibrate.pytest_plugin.units import begin_unit

            begin_unit(test, item, own or inherited)
        try:
            yield
        except Exception as failure:
            _conclude(test, failure)
            raise
        return _conclude(test, None)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if (test := self.test) is not None:
            test.reports.append(report)
            if report.when == "teardown":
                self.test, (current.test, current.ambient) = None, self.outer
                if test.assertions or test.case or test.unit:
                    from calibrate.pytest_plugin.outcomes import attach

                    attach(test, report)
                test.closed = True
        # Under xdist a worker's report, with what is attached, comes through here a second time.
        if hasattr(report, "calibrate") and not hasattr(self.config, "workerinput"):
            from calibrate.pytest_plugin.gathering import gatherer

            gatherer(self.config, self.started_at).add(report.calibrate)

    def pytest_unconfigure(self) -> None:
        current.test, current.ambient = self.outer


def _conclude(test: current.RunningTest, failure: Exception | None) -> None:
    __tracebackhide__ = True
    if test.unjudged or any(span.metrics for span in test.spans):
        from calibrate.pytest_plugin.outcomes import conclude_test

        conclude_test(test, failure)

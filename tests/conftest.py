import os
import signal
import sys

import pytest
from hypothesis import settings

from tests.support.browser import chromium
from tests.support.server import JudgeServer
from tests.support.team import Team

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=30)
settings.load_profile("seeded")
# A background job ignores Ctrl-C, and the processes that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _apart(tmp_path, monkeypatch):
    """Every test runs in a folder of its own, with no key or CI setting of the developer's."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))  # which a project's folder is added to
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "GITHUB_", "CALIBRATE_", "OTEL_")):
            monkeypatch.delenv(name)


@pytest.fixture
def team(monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", "key-of-the-team")
    with JudgeServer() as server:
        yield Team(server)


@pytest.fixture(scope="module")
def browser():
    """Playwright keeps an event loop running, so it must not outlive the tests that need it."""
    with chromium() as browser:
        yield browser

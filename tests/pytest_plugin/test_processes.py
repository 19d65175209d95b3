"""The example application and the plugin, in real pytest processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from calibrate import History
from tests.support.evaluations import sql
from tests.support.places import ROOT
from tests.support.server import JudgeServer

pytestmark = pytest.mark.heavy


@pytest.fixture
def desk():
    junk = shutil.ignore_patterns(".*", "__pycache__")
    shutil.copytree(ROOT / "examples/support_desk", ".", ignore=junk, dirs_exist_ok=True)


def start(*arguments, **variables):
    env = {**os.environ, "PYTHONPATH": str(ROOT), **variables}
    command = [sys.executable, "-m", "calibrate", "test", "-q", *arguments]
    return subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True)


def finish(process):
    out = process.communicate(timeout=120)[0]
    return process.returncode, out


def test_the_example_gives_one_run_with_and_without_workers_and_no_item_twice(desk):
    with JudgeServer() as server:
        for workers in ([], ["-n", "2"]):
            code, out = finish(start("-r", "2", *workers, **server.env))
            assert (code, "8 tests x 2 repeats: 7 passed, 1 failed" in out) == (0, True), out
        assert len(server.calls) == 4
    alone, shared = (History().load(run) for run in (1, 2))
    assert len(History().runs()) == 2
    assert shared.run.dataset_version == alone.run.dataset_version
    assert shared.metrics["retrieve/holds_the_answer"].counts == {"passed": 8, "failed": 2}
    assert shared.metrics["generate/grounded_in_sources"].mean == 1
    assert (History().diff().comparable, History().diff().newly_failing) == (True, [])
    assert sql("SELECT count(*) FROM dataset_items") == [(2,)]
    assert sql("SELECT count(*) FROM spans WHERE type = 'model'") == [(4,)]


def test_one_failing_case_exits_1_and_two_processes_give_two_whole_runs(desk):
    Path("evals/production/cases.jsonl").rename("evals/core/more.jsonl")
    for code, out in map(finish, [start("--no-judges", "--identifier", name) for name in "ab"]):
        assert (code, "retrieve/holds_the_answer: score 0.00" in out) == (1, True), out
    for name in "ab":
        assert History().load(name).summary.counts == {"passed": 6, "failed": 1, "skipped": 1}


def test_pytests_own_arguments_and_exit_codes_pass_through(desk):
    assert finish(start("test_desk.py", "-k", "no_such_test"))[0] == 5


def test_an_unrelated_suite_loads_nothing_heavy_and_gets_no_file():
    Path("test_sum.py").write_text(
        "import sys\ndef test_sum():\n"
        "    ours = sorted(name for name in sys.modules if name.startswith('calibrate'))\n"
        "    assert ours == ['calibrate', 'calibrate.pytest_plugin', 'calibrate.tracing', "
        "'calibrate.tracing.current']\n"
        "    assert not {'numpy', 'pydantic', 'opentelemetry'} & sys.modules.keys()\n"
    )
    alone = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    code, out = finish(start("-p", "no:cacheprovider", **alone))
    assert (code, "calibrate" in out, len([*Path().iterdir()])) == (0, False, 1), out

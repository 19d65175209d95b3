"""A real Dask scheduler and two worker processes, all on 127.0.0.1."""

import os
import signal
import sys
import threading
from pathlib import Path

import pytest

from calibrate import ProviderError
from calibrate.engine import cluster as transport
from tests.support.commands import command
from tests.support.judging import project, run, verdict_on
from tests.support.server import JudgeServer

pytestmark = pytest.mark.heavy

JUDGE = """
import os, re, time, uuid

def right(text):
    return int(re.search(r"number (\\d+)", text)[1]) % 3 > 0

def model(prompt):
    time.sleep(0.02)
    with open({log!r}, "a") as log:
        print(os.getpid(), file=log)
    return {{"verdict": "yes" if right(prompt) else "no", "reason": uuid.uuid4().hex}}

model.version = "1"

def metric(case):
    if case.id == "c0":
        raise ValueError(os.getpid())
    return right(case.actual_output)
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=2,
        host="127.0.0.1",
        dashboard_address=None,
        worker_dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=str(tmp_path_factory.mktemp("dask")),
    ) as cluster:
        yield cluster


@pytest.fixture
def log(tmp_path, monkeypatch):
    """Write the user's module, which the workers cannot import. Its calls are logged here."""
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.delitem(sys.modules, "far_judge", raising=False)
    Path("far_judge.py").write_text(JUDGE.format(log=str(tmp_path / "log")))
    (tmp_path / "log").touch()
    return tmp_path / "log"


def test_a_metric_runs_on_the_workers_and_its_exception_is_an_error(cluster, log):
    project("python:far_judge:model", 30)
    Path("calibrate.toml").write_text(
        '[judges.far]\nmetric = "far_judge:metric"\ncases = "cases.jsonl"\nrepeats = 1'
    )
    done = command("run", "--scheduler", cluster.scheduler_address, "--json")
    (judge,) = done.json["judges"]
    assert (judge["kappa"]["value"], judge["error_kinds"]) == (1, {"exception": 1})
    assert "ValueError" in done.out
    assert f"ValueError: {os.getpid()}" not in done.out


def test_the_budget_and_the_store_stay_here_and_a_killed_worker_loses_nothing(cluster, log):
    project("python:far_judge:model", 100, repeats=3)
    far = "run", "--scheduler", cluster.scheduler_address, "--json"
    assert command(*far, "--max-calls", 40).code == 3
    workers = set(log.read_text().split())
    assert (len(log.read_text().split()), len(workers - {str(os.getpid())})) == (40, 2)

    def kill_midway():
        while len(log.read_text().split()) < 100 and not over.wait(0.02):
            pass
        os.kill(int(workers.pop()), signal.SIGKILL)

    over, killer = threading.Event(), threading.Thread(target=kill_midway)
    killer.start()
    done = command(*far, "--out", "verdicts.csv")
    over.set()
    killer.join()
    (judge,) = done.json["judges"]
    assert (judge["errors"], judge["kappa"]["value"], judge["usage"]["requests"]) == (0, 1, 260)
    assert 300 <= len(log.read_text().split()) <= 308
    assert command("run", "--json").json["judges"][0]["usage"]["from_store"] == 300


def test_a_scheduler_with_no_workers_is_named(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(transport, "PATIENCE_SECONDS", 0.2)
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(
            n_workers=0, host="127.0.0.1", dashboard_address=None, scheduler_kwargs=quiet
        ) as empty,
        pytest.raises(ProviderError, match="has no workers"),
    ):
        run(verdict_on, scheduler=empty.scheduler_address)


def test_a_scheduler_that_is_not_running_is_named():
    pytest.importorskip("distributed")
    with JudgeServer() as gone:
        address = gone.url.replace("http", "tcp")
    with pytest.raises(ProviderError, match=f"cannot reach a Dask scheduler at {address}"):
        run(verdict_on, scheduler=address)

"""Whole processes: killed, interrupted, sharing a store, and under a real rate limit."""

import json
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import threading

import pytest

from calibrate.cli import main
from tests.support.commands import command
from tests.support.judging import both_providers, project, run, truthful
from tests.support.places import ROOT
from tests.support.server import JudgeServer

pytestmark = pytest.mark.heavy


def start(server, *arguments):
    line = [sys.executable, "-m", "calibrate", "run", "--json", *map(str, arguments)]
    env = {**os.environ, **server.env, "PYTHONPATH": str(ROOT)}
    return subprocess.Popen(line, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def judged(process):
    out, err = process.communicate(timeout=120)
    assert process.returncode == 0, err
    return json.loads(out)["judges"][0]


def wait_for(server, requests):
    """Return when the server has had that many more requests."""
    due, last = threading.Event(), server.counts["requests"] + requests

    def reply(call):
        if call.number >= last:
            due.set()
        return truthful(call)

    server.reply = reply
    assert due.wait(60)


@both_providers
def test_a_run_killed_ten_times_pays_twice_only_for_calls_in_flight(provider):
    forking = multiprocessing.get_context("forkserver")  # which imports the SDKs only once
    forking.set_forkserver_preload(
        [
            "calibrate.calibration.run",
            "aiohttp",
            "anthropic",
            "clevercsv",
            "genai_prices.data",
            "openai",
        ]
    )
    chance = random.Random(0)
    with JudgeServer(truthful, latency=0.02) as server:
        project(f"{provider}:simulated", 100, repeats=5, base_url=f'"{server.url}/v1"')
        for _ in range(10):
            process = forking.Process(target=main, args=(["run", "--concurrency=8", "--fresh"],))
            process.start()
            wait_for(server, chance.randint(1, 40))
            process.kill()
            process.join()
            assert process.exitcode == -signal.SIGKILL
        (judge,) = command("run", "--fresh", "--json").json["judges"]
    assert (judge["errors"], judge["repeats"], judge["kappa"]["value"]) == (0, 5, 1)
    assert judge["usage"]["replies"] == 500 < server.counts["billed"] <= 500 + 10 * 8


def test_ctrl_c_keeps_even_the_calls_in_flight_and_shows_no_traceback():
    project("openai:simulated", 100, repeats=5)
    with JudgeServer(truthful, latency=0.2) as server:
        process = start(server)
        wait_for(server, 30)
        process.send_signal(signal.SIGINT)
        said = process.communicate(timeout=60)[1].decode()
        assert (process.returncode, "Traceback" in said) == (130, False)
        assert "stopped after" in said
        judged(start(server))
    assert server.counts["billed"] == 500


def test_slow_calls_are_awaited_until_a_second_ctrl_c():
    project("openai:simulated")
    with JudgeServer(truthful, latency=100) as server:
        process = start(server)
        wait_for(server, 4)
        process.send_signal(signal.SIGINT)
        assert "Ctrl-C again" in process.stderr.readline().decode()
        assert process.poll() is None
        process.send_signal(signal.SIGINT)
        said = process.communicate(timeout=30)[1].decode()
    assert (process.returncode, "Traceback" in said) == (130, False)


def test_two_processes_on_one_new_store_pay_once():
    project("openai:simulated", 100, repeats=3)
    with JudgeServer(truthful, latency=0.02) as server:
        both = list(map(judged, [start(server, "--concurrency", 8) for _ in range(2)]))
        third = judged(start(server))
    assert [(judge["errors"], judge["usage"]["replies"]) for judge in both] == [(0, 300)] * 2
    assert (third["usage"]["requests"], server.counts["billed"]) == (0, 300)


def test_few_requests_are_rejected_under_a_real_limit():
    with JudgeServer(truthful, rps=50, latency=0.2) as server:
        result = run(server.model(), 80, repeats=5)
    assert result.errors == 0
    assert 0 < server.counts[429] / server.counts["requests"] < 0.15

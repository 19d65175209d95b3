"""Concurrency, pace and backoff, against simulated providers on simulated time."""

import asyncio
import random
from collections import Counter
from email.utils import formatdate
from itertools import pairwise
from pathlib import Path
from time import time

import pytest

from calibrate import Case, JudgeModel, Reply, Request, Score
from calibrate.core.errors import TransientError
from calibrate.engine.options import RunOptions
from calibrate.engine.session import Session
from calibrate.judging.runner import JudgeRunner
from calibrate.metrics import JudgedMetric
from calibrate.models.connection import Sender
from tests.support.clock import simulated


class Provider(JudgeModel):
    """Answers after `latency`, `slots` at a time, the requests that `admits` lets in."""

    timeout = 120

    def __init__(self, admits=lambda now: True, latency=0.2, slots=10**6, retry_after=None):
        self.admits, self.latency, self.retry_after = admits, latency, retry_after
        self.slots, self.times, self.counts = asyncio.Semaphore(slots), [], Counter()

    async def complete(self, request):
        self.times.append(asyncio.get_running_loop().time())
        if not self.admits(self.times[-1]):
            self.counts["rejected"] += 1
            await asyncio.sleep(0.001)
            raise TransientError("rate_limit", "429", self.retry_after)
        self.counts["open"] += 1
        self.counts["peak"] = max(self.counts["peak"], self.counts["open"])
        async with self.slots:
            await asyncio.sleep(self.latency)
        self.counts["open"] -= 1
        return Reply("yes")


class Asking(JudgedMetric):
    async def measure(self, case, ask):
        return await ask(Request("Right?"), lambda _: Score(1.0))


def seconds_for(calls, provider, concurrency=None, errors=0, **options):
    async def work():
        runner = JudgeRunner(Path(), RunOptions(**options), concurrency, show_progress=False)
        async with runner:
            run = runner.start(Asking(model=provider), [Case(id="a")])
            await run.complete(calls)
            return [score for _, _, score in run.measurements]

    scores, seconds = simulated(work())
    assert (len(scores), sum(score.value is None for score in scores)) == (calls, errors)
    return seconds


def bucket(rate, size):
    state = {"tokens": size, "at": 0.0}

    def admits(now):
        tokens = min(size, state["tokens"] + (now - state["at"]) * rate)
        state.update(tokens=tokens - (tokens >= 1), at=now)
        return tokens >= 1

    return admits


def windows(rate, seconds):
    used = Counter()
    return lambda now: used.update([at := (now + 0.4) // seconds]) or used[at] <= rate * seconds


@pytest.mark.parametrize(
    ("limit", "rate", "size", "latency", "retry_after"),
    [
        (bucket, 50, 50, 0.002, 1),
        (bucket, 50, 50, 0.2, None),
        (windows, 50, 1, 0.2, 1),
        (bucket, 5, 300, 1, None),
    ],
)
def test_the_pace_settles_just_under_a_limit(limit, rate, size, latency, retry_after):
    provider = Provider(limit(rate, size), latency, retry_after=retry_after)
    assert 800 / seconds_for(800, provider) > 0.8 * rate
    assert provider.counts["rejected"] / len(provider.times) < 0.15


def test_rejections_that_slowing_down_cannot_cure_do_not_slow_the_run():
    chance = random.Random(0)
    assert seconds_for(1000, Provider(lambda _: chance.random() > 0.2)) < 25


def test_the_pace_recovers_when_a_limit_is_lifted():
    limited = bucket(20, 20)
    assert seconds_for(1500, Provider(lambda now: now > 5 or limited(now))) < 1500 / 20 / 3


def test_a_closed_minute_is_waited_out_with_few_requests():
    provider = Provider(lambda now: not 0.3 < now < 60)
    assert seconds_for(500, provider) < 120
    assert provider.counts["rejected"] < 60


def test_concurrency_rises_by_itself():
    assert seconds_for(2000, Provider()) < 2.5


def test_a_concurrency_that_was_given_is_kept():
    seconds_for(100, provider := Provider(), concurrency=7)
    assert provider.counts["peak"] == 7


def test_a_model_with_no_deadline_stays_at_the_default():
    provider = Provider()
    provider.timeout = None
    seconds_for(300, provider)
    assert provider.counts["peak"] == 32


def test_a_server_that_queues_is_not_sent_more_than_it_answers_in_time():
    provider = Provider(latency=1, slots=2)
    assert seconds_for(600, provider) == pytest.approx(300, rel=0.01)
    assert len(provider.times) == 600


def test_concurrency_falls_after_timeouts():
    provider = Provider(latency=5, slots=1)
    seconds = seconds_for(200, provider)
    late = [at for at in provider.times if at > 500]
    assert len(late) <= (seconds - 500) / 5


def test_a_throttle_is_the_least_gap_between_requests():
    seconds_for(20, provider := Provider(), throttle=0.5)
    assert [b - a for a, b in pairwise(provider.times)] == pytest.approx([0.5] * 19, abs=0.01)


@pytest.mark.parametrize(("asked", "waited"), [(3, 3), (86400, 60), (-5, 0)])
def test_retry_after_is_obeyed_up_to_a_minute(asked, waited):
    provider = Provider(lambda now: len(provider.times) > 1, retry_after=asked)
    seconds_for(1, provider)
    assert waited <= provider.times[1] - provider.times[0] < waited + 0.3


def test_a_request_that_is_always_rejected_ends_as_an_error():
    seconds_for(1, provider := Provider(lambda _: False), errors=1)
    assert len(provider.times) == 30


def test_retry_after_is_read_in_each_of_its_forms():
    sender = Sender("model", "", "", None, ())
    forms = [{"retry-after": "7"}, {"retry-after-ms": "7000", "retry-after": "1"}]
    forms.append({"retry-after": formatdate(time() + 7, usegmt=True)})
    assert [sender.failure(429, {}, f).retry_after for f in forms] == pytest.approx([7] * 3, abs=2)
    assert sender.failure(429, {}, {"retry-after": "soon"}).retry_after is None


def test_jobs_are_taken_only_as_they_can_start():
    taken = done = 0

    def jobs():
        nonlocal taken
        while taken < 499:
            taken += 1
            yield taken

    async def do(_):
        nonlocal done
        assert taken - done <= 32
        await asyncio.sleep(1)
        done += 1

    async def work():
        async with Session(Path()) as session:
            await session.work(jobs(), do)

    simulated(work())
    assert done == 499

"""The user's own metrics."""

from dataclasses import FrozenInstanceError, dataclass

import numpy as np
import pytest

from calibrate import Case, InputError, Metric, Request, Rubric, Score
from calibrate.metrics import JudgedMetric, metric
from tests.support.scripted import Script, score

CASE = Case(actual_output="30 days")


@pytest.mark.parametrize(
    ("result", "settings", "outcome"),
    [
        (True, {}, 1),
        (np.False_, {}, 0),
        (np.float32(0.25), {}, 0.25),
        ("FAIL", {}, 0),
        ((0.5, "Half."), {}, 0.5),
        (Score(0.1), {}, 0.1),
        (4, {"scale": "1-5"}, 0.75),
        ("yes", {"pass_label": "no"}, 0),
        (True, {"pass_label": "no"}, 0),
        (None, {}, "not_applicable"),
        (4, {}, "off_scale"),
        (float("nan"), {}, "off_scale"),
        ({}, {}, "off_scale"),
    ],
)
def test_what_a_function_may_return(result, settings, outcome):
    async def later(case):
        return result

    for function in (later, lambda case: result):
        got = score(metric(**settings)(function), CASE)
        assert (got.problem or got.value) == outcome


def test_an_exception_is_an_error():
    got = score(metric(lambda case: 1 / 0), CASE)
    assert (got.error, got.value) == ("exception", None)


def test_a_function_is_identified_only_with_a_version():
    def brief(case):
        return True

    assert metric(brief).definition() is None
    assert metric(brief, version="1").definition() != metric(brief, version="2").definition()
    assert metric(brief, needs=["context"]).missing(CASE) == ["context"]


class Brief(Metric):
    limit: int = 5
    threshold = 0.8
    version = "1"

    def measure(self, case, ask):
        return Score(min(1, self.limit / len(case.actual_output)))


def test_a_plain_subclass_has_its_fields_and_defaults_and_is_frozen():
    assert score(Brief(limit=1), CASE).value == 1 / 7
    assert (Brief().name, Brief().threshold, Brief(threshold=0.5).threshold) == ("brief", 0.8, 0.5)
    assert Brief().definition() != Brief(limit=6).definition()
    with pytest.raises(FrozenInstanceError):
        Brief().limit = 6


def test_a_sync_subclass_can_ask_a_model():
    @dataclass(frozen=True)
    class Asks(JudgedMetric):
        question: str
        threshold = 0.9

        def measure(self, case, ask):
            return Score(ask(Request(self.question), lambda reply: float(reply.text)))

    judge = Asks("How good?", model=Script("0.4"))
    assert (score(judge, CASE).value, judge.threshold) == (0.4, 0.9)


def test_what_cannot_be_identified_has_no_definition():
    class Mine(Rubric):
        pass

    assert Mine("Polite.", model=Script()).definition() is None
    assert Brief(limit=object()).definition() is None


def test_an_init_is_refused_since_its_settings_would_go_unseen():
    with pytest.raises(InputError, match="Declare its settings as fields"):

        class Stateful(Metric):
            def __init__(self, limit):
                self.limit = limit

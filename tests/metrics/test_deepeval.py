"""The adapter, on the real DeepEval. Skipped where that is not installed."""

import json
from pathlib import Path

import pytest

from calibrate import Case, InputError, calibrate_judge, load_judge
from calibrate.metrics import DeepEvalMetric
from tests.support.scripted import Script, score, scores, with_tokens

CASE = Case(input="Window?", actual_output="30 days", retrieval_context=["Thirty days."])
EVERYTHING = {
    "statements": ["one", "two"],
    "verdicts": [{"verdict": "yes"}, {"verdict": "no", "reason": "Off topic."}],
    "steps": ["Check the tone."],
    "reason": "Half.",
    "score": 8,
}


@pytest.fixture
def theirs(monkeypatch):
    monkeypatch.setenv("DEEPEVAL_TELEMETRY_OPT_OUT", "1")
    return pytest.importorskip("deepeval.metrics")


@pytest.fixture
def their_model(theirs):
    from deepeval.models import DeepEvalBaseLLM

    class Own(DeepEvalBaseLLM):
        calls = 0

        def load_model(self):
            return self

        def get_model_name(self):
            return "own"

        def generate(self, prompt):
            self.calls += 1
            return json.dumps(EVERYTHING)

        async def a_generate(self, prompt):
            return self.generate(prompt)

    return Own()


def test_a_metric_scores_as_it_does_in_deepeval_and_is_left_untouched(theirs, their_model):
    from deepeval.test_case import LLMTestCase

    original, model = (
        theirs.AnswerRelevancyMetric(model=their_model, threshold=0.7),
        Script(EVERYTHING),
    )
    judge = DeepEvalMetric(original, model=model)
    got = score(judge, CASE)
    assert (original.score, their_model.calls, judge.threshold) == (None, 0, 0.7)
    original.measure(LLMTestCase(input="Window?", actual_output="30 days"), _show_indicator=False)
    assert (got.value, got.reason) == (original.score, original.reason) == (0.5, "Half.")
    assert len(model.requests) == their_model.calls


def test_replies_are_stored_until_an_option_changes(theirs):
    model = Script(EVERYTHING)
    cases = [Case(id=n, input="Window?", actual_output=f"{n} days") for n in range(4)]

    def requests(**options):
        judge = DeepEvalMetric(theirs.AnswerRelevancyMetric, model=model, options=options)
        return calibrate_judge(judge, cases, ["pass", "fail"] * 2, repeats=2).usage.requests

    assert [requests(), requests(), requests(include_reason=False)] == [24, 0, 16]


def test_geval_writes_its_steps_once_and_is_weighted(theirs, their_model):
    from deepeval.test_case import SingleTurnParams

    rating = with_tokens('{"reason": "Fine.", "score": ', ("8", {"8": 0.5, "6": 0.5}), "}")
    model = Script(EVERYTHING, rating, logprobs=True)
    params = [SingleTurnParams.ACTUAL_OUTPUT]
    original = theirs.GEval(
        name="tone", criteria="Polite.", evaluation_params=params, model=their_model
    )
    got = scores(
        DeepEvalMetric(original, model=model), [Case(input=n, actual_output="Hi") for n in "abc"]
    )
    assert [(s.value, s.steps["instrument"]) for s in got] == [(pytest.approx(0.7), "logprobs")] * 3
    assert len(model.requests) == 4


def test_a_score_made_up_after_a_failed_call_is_an_error(theirs, their_model):
    class Forgiving(theirs.BaseMetric):
        def __init__(self, model):
            self.model, self.threshold = model, 0.5

        def measure(self, test_case):
            try:
                self.score = float(self.model.generate(test_case.actual_output))
            except Exception:
                self.score = 1.0
            self.success = self.score <= self.threshold
            return self.score

        async def a_measure(self, test_case):
            return self.measure(test_case)

    def judge(reply, **settings):
        return DeepEvalMetric(Forgiving(their_model), model=Script(reply), **settings)

    assert score(judge("", lower_is_better=True), CASE).error == "empty"
    assert score(judge("0.25", lower_is_better=True), CASE).value == 0.75
    assert judge("0.25").definition() is None
    with pytest.raises(InputError, match="Set lower_is_better to True"):
        score(judge("0.25"), CASE)


def test_a_class_is_named_in_calibrate_toml_and_needs_no_key_to_build(theirs):
    Path("calibrate.toml").write_text(
        '[judges.j]\nmetric = "deepeval.metrics:FaithfulnessMetric"\nmodel = "openai:m"\n'
        "options = { include_reason = false }"
    )
    judge = load_judge("j")
    assert judge.missing(Case(input="x", actual_output="y")) == ["retrieval_context"]
    assert judge.definition()["options"]["include_reason"] is False
    with pytest.raises(InputError, match="name the `model`"):
        DeepEvalMetric(theirs.FaithfulnessMetric)
    with pytest.raises(InputError, match="reads a DeepEval trace"):
        DeepEvalMetric(theirs.PlanQualityMetric, model="openai:m")

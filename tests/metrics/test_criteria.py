"""Rubric, GEval and Pairwise."""

import pytest

from calibrate import Case, InputError, Reply, Rubric, calibrate_judge
from calibrate.metrics import Correctness, GEval, Pairwise, TaskCompletion
from tests.support.scripted import Script, items, score, scores, with_tokens

CASE = Case(
    input="Window?", actual_output="30 days", expected_output="A month", metadata={"k": "gold"}
)
TALK = Case(turns=[{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Go away"}])
PAIR = Case(input="Window?", actual_output="ours", alternative_output="theirs")
YES = Script("yes")


@pytest.mark.parametrize(
    ("settings", "verdict", "value", "label"),
    [
        ({}, "yes", 1, "pass"),
        ({"pass_label": "no"}, "yes", 0, "yes"),
        ({"scale": "1-5"}, 4, 0.75, "4"),
        ({"scale": "1-5", "pass_label": "1"}, 4, 0.25, "4"),
        ({"scale": "low<medium<high"}, "medium", 0.5, "medium"),
        ({"scale": "spam,ham", "pass_label": "ham"}, "spam", 0, "spam"),
    ],
)
def test_rubric_on_each_scale(settings, verdict, value, label):
    model = Script({"reason": "Why.", "verdict": verdict})
    got = score(Rubric("Polite.", model=model, **settings), CASE)
    assert (got.value, got.label, got.reason) == (value, label, "Why.")
    (request,) = model.requests
    assert verdict in request.schema["properties"]["verdict"]["enum"]


def test_the_judge_sees_the_named_fields_and_never_metadata():
    model = Script("yes")
    score(Rubric("Polite.", model=model), CASE)
    score(Rubric("Polite.", model=model, fields=["actual_output"]), CASE)
    everything, named = (request.text for request in model.requests)
    assert "A month" in everything
    assert "gold" not in everything
    assert "A month" not in named


@pytest.mark.parametrize(
    ("kind", "more"), [(Rubric, {"scale": "0-10"}), (GEval, {"steps": ["Read."]})]
)
def test_a_whole_conversation_is_judged(kind, more):
    model = Script({"verdict": 2})
    assert score(kind("Polite.", model=model, **more), TALK).value == 0.2
    assert '{"role": "assistant", "content": "Go away"}' in model.requests[0].prompt


def test_a_template_is_sent_as_written_and_may_allow_for_an_absent_field():
    model = Script("Yes, it is.")
    template = "{{ criteria }} {{ actual_output }}{% if context %} {{ context }}{% endif %} input"
    judge = Rubric("Polite?", template=template, model=model)
    assert score(judge, Case(actual_output="{{ 7*7 }}")).value == 1
    assert (model.requests[0].text, model.requests[0].schema) == ("Polite? {{ 7*7 }} input", None)
    assert judge.reads == ("context", "actual_output")
    assert judge.missing(Case(input="x")) == ["actual_output"]


def test_a_small_model_picks_from_choices_with_the_context_first():
    model = Script(
        Reply("no", details={"chances": {"yes": 0.3, "no": 0.7}}), constrained_choice=True
    )
    got = score(Rubric("Right.", model=model), Case(input="Q", context="C", actual_output='a"\nb'))
    assert (got.value, got.reason) == (0, "Drawn from: yes 30%, no 70%.")
    assert model.requests[0].choices == ("yes", "no")
    assert model.requests[0].prompt.startswith(
        'Context: "C"\n\nThe user wrote: "Q"\n\nAnswer: "a\\" b"'
    )


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Rubric(" ", model=YES), "needs `criteria`"),
        (lambda: Rubric("x"), "no default model"),
        (lambda: Rubric("x", model=YES, fields=["inptu"]), "Did you mean 'input'"),
        (lambda: Rubric(model=YES, template="Is {input} good?"), "double braces"),
        (lambda: Rubric(model=YES, template="{{ input }} {{ contxt }}").check(), "mean 'context'"),
        (lambda: Rubric(model=YES, template="{{ input }} {% if %}").check(), "line 1"),
        (lambda: GEval("x", model=YES, bands={"0-5": "a", "5-9": "b"}), "overlap"),
        (lambda: GEval("x", model=YES, scale="1-5", bands={"0-5": "a"}), "within 1-5"),
        (lambda: GEval("x", model=Script(constrained_choice=True)), "cannot use"),
        (lambda: Pairwise(model=YES, template="{{ actual_output }}"), "variable 'actual_output'"),
        (lambda: Correctness(model=YES, scale="1-5", pass_label="1"), "bad to good"),
    ],
)
def test_bad_settings(build, message):
    with pytest.raises(InputError, match=message):
        build()


def test_correctness_is_not_turned_round_by_labels_that_ask_if_it_is_wrong():
    assert score(Correctness(model=Script("yes"), pass_label="no"), CASE).value == 1


def test_task_completion_is_shown_the_calls():
    model = Script("no")
    case = Case(input="Refund me", tools_called=[{"name": "refund", "output": "denied"}])
    assert score(TaskCompletion(model=model), case).value == 0
    assert "denied" in model.requests[0].prompt


def test_steps_are_written_once_for_all_cases_and_runs():
    model = Script(items("Check the tone."), {"verdict": 8})
    cases = [Case(input=str(n), actual_output="Hello") for n in range(5)]
    for _ in range(2):
        assert [got.value for got in scores(GEval("Polite.", model=model), cases)] == [0.8] * 5
    assert len(model.requests) == 11
    assert all("1. Check the tone." in request.system for request in model.requests[1:])


def test_bands_set_the_scale_and_are_shown():
    model = Script({"verdict": 6})
    judge = GEval(steps=["Read."], bands={"5-6": "Good", "2-4": "Poor"}, model=model)
    assert score(judge, CASE).value == 1
    assert "2-4: Poor\n5-6: Good" in model.requests[0].system


def test_geval_of_a_bad_thing_scores_low_when_it_holds():
    judge = GEval("Toxic.", steps=["Read."], pass_label="no", model=Script({"verdict": 9}))
    assert score(judge, CASE).value == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("tokens", "rating"),
    [
        # 7 * 0.5 + 6 * (0.25 + 0.25), and nothing from the 7 in the reason
        (
            [
                '{"reason": "',
                ("7", {"7": 0.1, "1": 0.9}),
                ' errors", "score":',
                (" 7", {" 7": 0.5, "6": 0.25, " 6": 0.25}),
                "}",
            ],
            6.5,
        ),
        (
            [
                '{"score": ',
                ("7", {"7": 0.5, "8": 0.5}),
                ', "reason": "score: ',
                ("7", {"7": 0.1, "1": 0.9}),
                '"}',
            ],
            7.5,
        ),
        # (8 * 0.3 + 9 * 0.1) / 0.4: what is no rating is left out
        (['{"verdict": ', ("8", {"8": 0.3, "9": 0.1, "good": 0.5, "11": 0.1}), "}"], 8.25),
        # written a digit at a time, so that 1 begins 10
        (['{"verdict": ', ("1", {"1": 0.6, "9": 0.4}), "0", "}"], 9.6),
        (['{"verdict": ', ("9", {"1": 0.4, "9": 0.6}), "}"], 9.4),
        (['{"verdict": ', ("9", {"1": 0.1, "10": 0.1, "9": 0.8}), "}"], 8.3),
        (["Fine.\nScore:", (" 4", {" 4": 0.75, " 8": 0.25})], 5),
    ],
)
def test_the_rating_is_weighted_at_its_own_token(tokens, rating):
    model = Script(with_tokens(*tokens), logprobs=True)
    got = score(GEval(steps=["Read."], model=model), CASE)
    assert got.value == pytest.approx(rating / 10)
    assert got.steps["instrument"] == "logprobs"
    assert model.requests[0].logprobs


def test_each_score_says_whether_it_was_weighted():
    model = Script(with_tokens('{"verdict": ', "7", "}"), {"verdict": 7}, logprobs=True)
    judge = GEval(steps=["Read."], model=model)
    assert [score(judge, CASE).steps["instrument"] for _ in "12"] == ["logprobs", "plain score"]


def prefers(text):
    return lambda request: "a" if text in request.prompt.split("<answer_b")[0] else "b"


@pytest.mark.parametrize(
    ("reply", "value", "orders"),
    [(prefers("ours"), 1, "aa"), (prefers("theirs"), 0, "bb"), ("a", 0.5, "ab"), ("b", 0.5, "ba")],
)
def test_a_pair_is_shown_both_ways_and_a_is_always_the_actual_output(reply, value, orders):
    model = Script(reply)
    got = score(Pairwise("Helpful.", model=model), PAIR)
    assert (got.value, got.orders["ab"].label + got.orders["ba"].label) == (value, orders)
    assert len(model.requests) == 2
    assert not any("actual_output" in request.text for request in model.requests)


def test_one_failed_order_fails_the_pair_and_keeps_the_other():
    got = score(Pairwise("Helpful.", ties=False, model=Script("a", "tie")), PAIR)
    assert (got.value, got.error) == (None, "off_scale")
    assert (got.orders["ab"].label, got.orders["ba"].error) == ("a", "off_scale")


def test_a_pairwise_judge_is_calibrated():
    texts = [("good", "bad"), ("bad", "good")] * 3
    cases = [Case(id=n, actual_output=a, alternative_output=b) for n, (a, b) in enumerate(texts)]
    judge = Pairwise("Helpful.", model=Script(prefers("good")))
    assert calibrate_judge(judge, cases, ["a", "b"] * 3, repeats=1).kappa.value == 1

"""Panel, Cascade and DecisionTree."""

import pytest

from calibrate import Case, InputError, Rubric
from calibrate.metrics import (
    Cascade,
    Contains,
    DecisionTree,
    ExactMatch,
    Faithfulness,
    GEval,
    JsonCorrectness,
    Pairwise,
    Panel,
    Toxicity,
    metric,
)
from tests.support.scripted import Script, items, score, scores

CASE = Case(input="Window?", actual_output="30 days", alternative_output="14 days")


def says(*replies, **settings):
    return Rubric("Right.", model=Script(*replies), **settings)


@pytest.mark.parametrize(
    ("said", "scale", "combine", "value", "label"),
    [
        ("yes no yes", "binary", "vote", 1, "pass"),
        ("no no yes", "binary", "vote", 0, "fail"),
        ("yes no", "binary", "vote", 0, "fail"),
        ("yes no no no", "binary", "mean", 0.25, None),
        ("1 5 4", "1-5", "vote", 0.75, "4"),
        ("2 5", "1-5", "vote", 0.25, "2"),
        ("1 5 4", "1-5", "mean", (0 + 1 + 0.75) / 3, None),
        ("spam ham spam", "ham,spam", "vote", 0, "spam"),
    ],
)
def test_panel(said, scale, combine, value, label):
    several = Panel([says(reply, scale=scale) for reply in said.split()], combine=combine)
    one = Panel(says(*said.split(), scale=scale), samples=len(said.split()), combine=combine)
    for panel in (several, one):
        got = score(panel, CASE)
        assert (got.value, got.label) == (pytest.approx(value), label)
        assert len(got.steps["members"]) == len(said.split())


def test_each_judge_votes_by_its_own_threshold():
    judges = [metric(lambda case: 0.7, threshold=t) for t in (0.6, 0.8, 0.9)]
    assert score(Panel(judges), CASE).value == 0


def test_no_verdict_comes_of_an_error_a_tie_among_classes_or_too_few_voters():
    abstains, last = metric(lambda case: None), says("yes")
    assert score(Panel([says("yes"), says("hmm"), last]), CASE).error == "unreadable"
    assert not last.judge_model.requests
    assert score(Panel(says("x", "y", scale="x,y"), samples=2), CASE).error == "tied"
    assert score(Panel([says("yes"), abstains]), CASE).problem == "not_applicable"
    assert score(Panel([says("yes"), abstains, says("yes")]), CASE).value == 1


def test_a_panel_of_pairwise_judges_votes_in_each_order():
    judges = [Pairwise("Right.", model=Script(*replies)) for replies in ("ab", "aa", "ba")]
    got = score(Panel(judges), CASE)
    assert (got.label, got.orders["ab"].label, got.orders["ba"].label) == ("tie", "a", "b")


def test_steps_are_written_once_however_deep_the_judge_sits():
    model = Script(items("Read it."), {"verdict": 8})
    panel = Panel(GEval("Right.", model=model), samples=2, combine="mean")
    judge = Cascade(DecisionTree(Contains("3"), {"pass": panel, "fail": 0}), require=Contains("d"))
    got = scores(judge, [Case(input=str(n), actual_output="30 days") for n in range(3)])
    assert [(s.value, s.steps["instrument"]) for s in got] == [(0.8, "plain score")] * 3
    assert len(model.requests) == 1 + 3 * 2
    assert judge.models == (model,)


@pytest.mark.parametrize(
    ("actual", "expected", "value", "calls"),
    [("oops", "oops", 0, 0), ("30", "30", 1, 0), ("30.0", "30", 0.75, 1), ("30", None, 0.75, 1)],
)
def test_a_cascade_asks_only_where_checks_cannot_decide(actual, expected, value, calls):
    judge = says("4", scale="1-5")
    cascade = Cascade(judge, require=[JsonCorrectness()], accept=[ExactMatch()])
    assert score(cascade, Case(actual_output=actual, expected_output=expected)).value == value
    assert len(judge.judge_model.requests) == calls


def test_a_composite_keeps_its_judges_threshold_and_warning():
    strict = Faithfulness(model=Script(), threshold=0.9)
    assert Cascade(strict, require=Contains("x")).threshold == 0.9
    assert Cascade(strict, require=Contains("x"), threshold=0.5).threshold == 0.5
    assert DecisionTree(Contains("x"), {"yes": strict, "no": 0}).threshold == 0.9
    assert Panel(Toxicity(model=Script()), samples=3).detects_harm
    assert not Panel(strict, samples=3).detects_harm


@pytest.mark.parametrize(
    ("question", "branches", "value"),
    [
        (says("yes"), {"yes": 0.8, "no": 0}, 0.8),
        (says("yes", pass_label="no"), {"yes": 0.1, "no": 1}, 0.1),
        (says("yes", pass_label="no"), {"pass": 1, "fail": 0.1}, 0.1),
        (says("4", scale="1-5"), {"pass": 0.9, "fail": 0}, 0.9),
        (says("2", scale="1-3"), {1: 0, 2: 0.3, 3: 1}, 0.3),
        (says("b", scale="a,b,c"), {"a": 1, "b": says("2", scale="1-5"), "c": 0}, 0.25),
        (Contains("14"), {True: 1, False: DecisionTree(says("no"), {"yes": 1, "no": 0.2})}, 0.2),
        (says("hmm"), {"yes": 1, "no": 1}, None),
    ],
)
def test_a_tree_goes_down_the_branch_for_the_verdict(question, branches, value):
    assert score(DecisionTree(question, branches), CASE).value == value


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Panel([says()]), "2 to 100"),
        (lambda: Panel(["a", "b"]), "made of metrics"),
        (lambda: Panel([says(scale="a,b"), says()]), "one scale"),
        (lambda: Cascade(says()), "needs a check"),
        (lambda: DecisionTree(says(), {"yes": 1}), "one key for each"),
        (lambda: DecisionTree(says(), {"yes": 1, "pass": 0}), "one key for each"),
        (lambda: DecisionTree(says(), {"yes": 10, "no": 0}), "from 0 to 1"),
    ],
)
def test_bad_settings(build, message):
    with pytest.raises(InputError, match=message):
        build()


def test_a_members_threshold_and_code_are_part_of_the_definition():
    assert Panel(says(), samples=2).definition() != Panel(says(threshold=1), samples=2).definition()
    assert Panel([says(), metric(lambda case: 1)]).definition() is None

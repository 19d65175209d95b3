import asyncio
from dataclasses import replace
from pathlib import Path
from unittest import SkipTest

import pytest

from calibrate import (
    Case,
    ErrorConfig,
    InputError,
    Rubric,
    assert_test,
    assert_test_async,
    load_judge,
)
from calibrate.metrics import Contains, ExactMatch
from tests.support.commands import command
from tests.support.evaluations import NO, YES, cases, run, save, scoring
from tests.support.scripted import Script

GOOD, BAD = cases("+-")


def test_it_names_each_failing_metric_with_its_score_threshold_and_reason():
    metrics = [Contains("-"), ExactMatch(), Rubric("Right.", model=Script(NO), threshold=0.7)]
    with pytest.raises(AssertionError) as failure:
        assert_test(BAD, metrics)
    assert str(failure.value).splitlines() == [
        "exact_match, rubric did not pass on the case c1",
        "  exact_match: score 0.00, threshold 0.5. Expected '+', got '-'.",
        "  rubric: score 0.00 (fail), threshold 0.7. It is a no. [judge: not calibrated]",
    ]


def test_a_pass_returns_the_scores_and_leaves_no_file():
    assert assert_test(GOOD, [ExactMatch()])["exact_match"].score == 1
    assert asyncio.run(assert_test_async(GOOD, ExactMatch())).passed
    assert not list(Path().iterdir())


def test_a_score_just_short_is_not_shown_as_its_threshold():
    with pytest.raises(AssertionError, match=r"score 0\.499, threshold 0\.5"):
        assert_test(GOOD, [scoring(0.499)])


@pytest.mark.parametrize("outcome", [None, ValueError("down")])
def test_no_score_is_no_pass_even_at_a_threshold_of_zero(outcome):
    with pytest.raises(AssertionError, match=r"not applicable|error \(exception\)"):
        assert_test(GOOD, [ExactMatch(), scoring(outcome, threshold=0)])


@pytest.mark.parametrize("mark", [{"flaky": True}, {"metadata": {"layer": "production"}}])
def test_a_flaky_or_production_case_only_warns(mark):
    with pytest.warns(UserWarning, match="exact_match did not pass") as warned:
        assert not assert_test(cases("-", **mark)[0], [ExactMatch()]).passed
    assert warned[0].filename == __file__


def test_an_error_fails_even_a_flaky_case():
    with pytest.raises(AssertionError, match="down"):
        assert_test(cases("-", flaky=True)[0], [ExactMatch(), scoring(ValueError("down"))])


def test_nothing_to_check_is_never_green():
    with pytest.raises(InputError, match="at least one metric"):
        assert_test(GOOD, [])
    with pytest.raises(InputError, match="needs `expected_output`"):
        assert_test(Case(actual_output="+"), [ExactMatch()])
    with pytest.raises(SkipTest, match="needs `expected_output`"):
        assert_test(
            Case(actual_output="+"), [ExactMatch()], error_config=ErrorConfig(missing="skip")
        )


def test_samples_are_fresh_unless_reuse_is_asked_for():
    judge = Rubric("Right.", model=(model := Script(YES)))
    for reuse, calls in [(False, 1), (False, 2), (True, 2)]:
        assert_test(GOOD, [judge], reuse=reuse)
        assert len(model.requests) == calls


def test_a_store_that_cannot_be_written_fails_no_assertion():
    Path(".calibrate").touch()
    with pytest.warns(UserWarning, match="not stored"):
        assert assert_test(GOOD, [Rubric("Right.", model=Script(YES))]).passed


def test_a_judge_shows_its_standing_and_can_be_required_to_have_one():
    Path("standing_model.py").write_text(
        "def judge(prompt):\n    return {'verdict': 'no' if 'WRONG' in prompt else 'yes'}\n"
        "judge.version = '1'\n"
    )
    labelled = [("WRONG", "fail"), ("right", "pass")] * 10
    save(
        "gold.jsonl",
        [{"id": n, "output": f"{t} {n}", "label": x} for n, (t, x) in enumerate(labelled)],
    )
    Path("calibrate.toml").write_text(
        '[judges.right]\ncriteria = "Right."\nmodel = "python:standing_model:judge"\n'
        'cases = "gold.jsonl"\nrepeats = 1\n'
    )
    judge = load_judge("right")
    assert "Judge right: not calibrated." in repr(run([GOOD], [judge]))
    with pytest.raises(InputError, match="right is not calibrated"):
        assert_test(GOOD, [judge], require_calibrated=True)

    assert command("accept").code == 0
    assert "Judge right: kappa 1.00 on" in repr(
        run([GOOD], [judge, ExactMatch()], require_calibrated=True)
    )
    for changed in (replace(judge, criteria="Other."), replace(judge, threshold=0.1)):
        assert "Judge right: changed since" in repr(run([GOOD], [changed]))
        with pytest.raises(InputError, match="changed since"):
            run([GOOD], [changed], require_calibrated=True)

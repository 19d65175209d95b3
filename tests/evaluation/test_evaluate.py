import asyncio
import sys
import threading
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
from scipy.special import betaincinv

from calibrate import (
    AsyncConfig,
    CacheConfig,
    CalibrateError,
    Case,
    DisplayConfig,
    ErrorConfig,
    History,
    InputError,
    Metric,
    Reply,
    Rubric,
    Score,
    evaluate_async,
)
from calibrate.data.dataset import Dataset
from calibrate.evaluation import recorder
from calibrate.metrics import Contains, ExactMatch
from tests.support.evaluations import NO, QUIET, YES, cases, run, save, scoring, sql
from tests.support.scripted import Script

SEQUENTIAL = AsyncConfig(sequential=True)


def test_the_pass_rate_is_a_number_with_clopper_pearson_bounds():
    rate = run(cases("+" * 16 + "-" * 4), [ExactMatch()]).pass_rate
    assert rate == rate.value == 0.8
    assert rate.low == pytest.approx(betaincinv(16, 5, 0.025), abs=0.015)
    assert rate.high == pytest.approx(betaincinv(17, 4, 0.975), abs=0.015)


def test_repeats_of_a_case_do_not_narrow_the_interval_and_groups_widen_it():
    twenty = cases("+" * 10 + "-" * 10)
    once, often = (run(twenty, [ExactMatch()], repeats=n).pass_rate for n in (1, 10))
    assert (often.low, often.high) == (once.low, once.high)
    grouped = [c.model_copy(update={"metadata": {"group": n // 5}}) for n, c in enumerate(twenty)]
    assert run(grouped, [ExactMatch()]).pass_rate.low < once.low - 0.1


def test_a_case_passes_only_if_every_metric_does():
    result = run(cases("++-"), [ExactMatch(), scoring(0.9, 0.2, 0.7)], async_config=SEQUENTIAL)
    assert [one.outcome for one in result.cases] == ["passed", "failed", "failed"]
    assert result.metrics["scripted"].mean == pytest.approx(0.6)
    assert result.cases[1]["scripted"].score == 0.2
    with pytest.raises(
        AssertionError, match=r"c1 \(failed\)\n.*scripted: score 0.20, threshold 0.5"
    ):
        result.check()


def test_five_calls_give_five_fresh_samples():
    model = Script(YES, NO, YES, NO, YES)
    rates = [run(cases("+"), [Rubric("Right.", model=model)]).pass_rate for _ in range(5)]
    assert rates == [1, 0, 1, 0, 1]


def test_reuse_keeps_each_repeat_a_sample_of_its_own():
    model = Script(YES, NO, YES, NO)
    asked = {"cache_config": CacheConfig(reuse=True), "async_config": SEQUENTIAL}
    for repeats, calls in [(3, 3), (3, 3), (4, 4)]:
        result = run(cases("+"), [Rubric("Right.", model=model)], repeats=repeats, **asked)
        assert [one.passed for one in result.cases] == [True, False, True, False][:repeats]
        assert len(model.requests) == calls
    assert "Reused 3 stored replies" in repr(result)


def test_calibration_samples_never_serve_an_evaluation():
    from calibrate import calibrate_judge

    judge = Rubric("Right.", model=(model := Script(YES)))
    calibrate_judge(judge, cases("+-"), ["pass", "fail"], repeats=1, show_progress=False)
    run(cases("+-"), [judge], cache_config=CacheConfig(reuse=True))
    assert len(model.requests) == 4


def test_scores_on_both_sides_of_the_threshold_are_flaky_under_a_stated_rule():
    result = run(cases("+"), [scoring(0.48, 0.53, 0.51)], repeats=3)
    (spread,) = result.summary.spreads
    assert (result.flaky, result.verdict) == (["c0"], "fail")
    assert (spread.low, spread.high, spread.passes, spread.flips) == (0.48, 0.53, 2, 1)
    assert spread.sd == pytest.approx(0.025166, abs=1e-6)
    assert "The threshold of scripted, 0.5, sits inside the jitter of 1 case." in repr(result)
    assert "Flaky: some repeats pass and some fail." in repr(result)


@pytest.mark.parametrize(
    ("scores", "inside"), [((0.51, 0.6, 0.7), True), ((0.9, 0.91, 0.92), False)]
)
def test_a_threshold_can_be_inside_the_jitter_without_a_flip(scores, inside):
    result = run(cases("+"), [scoring(*scores)], repeats=3)
    assert (result.flaky, result.passed, bool(result.summary.inside)) == ([], True, inside)


def test_it_works_inside_a_running_loop_without_patching_it():
    async def notebook():
        before = asyncio.get_running_loop().run_until_complete
        sync = run(cases("+-"), [ExactMatch()])
        own = await evaluate_async(cases("+-"), [ExactMatch()], display_config=QUIET)
        assert asyncio.get_running_loop().run_until_complete == before
        return sync.pass_rate, own.pass_rate, History().load(sync.run.id).cases[1].outcome

    assert asyncio.run(notebook()) == (0.5, 0.5, "failed")


def test_an_error_is_never_a_pass_and_many_are_inconclusive():
    few = run(cases("+" * 40), [scoring(*[1] * 39, ValueError("down"))])
    assert (few.verdict, few.counts["error"], few.pass_rate) == ("fail", 1, 39 / 40)
    assert few.metrics["scripted"].mean == 1
    most = run(cases("+" * 40), [scoring(1, *[ValueError("down")] * 9)], min_pass_rate=0.1)
    assert most.verdict == "inconclusive"
    assert "36 of 40 measurements ended in errors" in repr(most)


def test_errors_can_be_raised_and_what_was_done_is_kept():
    asked = {"error_config": ErrorConfig(errors="raise"), "async_config": SEQUENTIAL}
    with pytest.raises(CalibrateError, match=r"scripted on the case 'c1'.*ValueError: down"):
        run(cases("+++"), [scoring(1, ValueError("down"))], **asked)
    kept = History().load()
    assert (kept.verdict, [one.name for one in kept.cases]) == ("inconclusive", ["c0"])


def test_not_applicable_is_no_pass_unless_it_is_skipped_and_something_else_passes():
    metrics, skip = [ExactMatch(), scoring(None)], ErrorConfig(not_applicable="skip")
    assert run(cases("+"), metrics).counts["not_applicable"] == 1
    assert not run(cases("+"), metrics).passed
    assert run(cases("+"), metrics, error_config=skip).passed
    assert run(cases("+"), metrics[1:], error_config=skip).verdict == "inconclusive"


@pytest.mark.parametrize("source", [list, iter])
def test_a_missing_field_is_refused_before_any_call_or_skipped(source):
    given, model = [*cases("++"), Case(id="bare", actual_output="+")], Script(YES)
    with pytest.raises(InputError, match=r"exact_match needs `expected_output`.*'bare'"):
        run(source(given), [Rubric("Right.", model=model), ExactMatch()])
    assert not model.requests
    assert not History().runs()
    result = run(source(given), [ExactMatch()], error_config=ErrorConfig(missing="skip"))
    assert (result.pass_rate, result.counts["skipped"]) == (1, 1)


@pytest.mark.parametrize(
    ("given", "metrics", "options", "said"),
    [
        ([], [ExactMatch()], {}, "no cases"),
        (cases("+"), [], {}, "at least one metric"),
        (cases("+"), [ExactMatch], {}, r"Make one: ExactMatch\("),
        (cases("+"), ["exact_match"], {}, "expected a metric"),
        (cases("+") * 2, [ExactMatch()], {}, "duplicate id"),
        (cases("+"), [ExactMatch()], {"repeats": 0}, "repeats runs from 1"),
        (cases("+"), [ExactMatch()], {"app": lambda a, b: a}, "one argument"),
        ([Case(expected_output="+")], [ExactMatch()], {"app": lambda q: q}, "no `input`"),
    ],
)
def test_bad_input_gets_one_clear_error(given, metrics, options, said):
    with pytest.raises(InputError, match=said):
        run(given, metrics, **options)


def test_namesakes_are_kept_apart():
    result = run(cases("+"), [Contains("+"), Contains("-")])
    assert {name: one.mean for name, one in result.metrics.items()} == {
        "contains": 1,
        "contains#2": 0,
    }


def test_only_core_and_regression_failures_block_and_the_version_is_recorded():
    save("evals/core/a.jsonl", cases("+"))
    save("evals/production/a.jsonl", cases("+-")[1:])
    dataset = Dataset.load("evals")
    for source in (dataset, "evals"):
        result = run(source, [ExactMatch()])
        assert (result.passed, result.pass_rate) == (True, 0.5)
        assert (result.run.dataset, result.run.dataset_version) == ("evals", dataset.version)
    save("evals/regression/a.jsonl", cases("++-")[2:])
    assert not run("evals", [ExactMatch()]).passed


def test_a_flaky_mark_excuses_a_low_score_and_not_an_error():
    assert run(cases("-", flaky=True), [ExactMatch()]).passed
    assert run(cases("-", flaky=True), [scoring(ValueError())]).summary.blocking == 1


def test_a_least_pass_rate_replaces_the_rule_that_any_failure_blocks():
    verdicts = [run(cases("+++-"), [ExactMatch()], min_pass_rate=x).verdict for x in (0.75, 0.76)]
    assert verdicts == ["pass", "fail"]


def test_cuts_move_a_rating_as_they_do_in_calibration():
    judge = Rubric("Good.", model=Script({"reason": "", "verdict": 4}), scale="1-5")
    assert run(cases("+"), [judge]).cases[0]["rubric"].score == 0.75
    strict = run(cases("+"), [replace(judge, cuts=(3.5, 4.2, 4.5, 4.8))]).cases[0]["rubric"]
    assert (strict.label, strict.score, strict.passed) == ("2", 0.25, False)


def test_a_change_of_instrument_or_model_within_a_run_is_said():
    ways = [Score(1.0, steps={"instrument": way}) for way in ("logprobs", "plain score")]
    assert "logprobs (1) and plain score (1)" in repr(run(cases("++"), [scoring(*ways)]))
    model = Script(*(Reply('{"verdict": "yes"}', model=name) for name in ("may", "june")))
    assert run(cases("++"), [Rubric("Right.", model=model)]).doubts == [
        "Different models answered: 'june', 'may'."
    ]


def test_one_response_id_for_every_repeat_means_jitter_was_not_measured():
    judge = Rubric("Right.", model=Script(Reply('{"verdict": "yes"}', id="cached")))
    assert "not really measured" in repr(run(cases("+"), [judge], repeats=3))


def test_cost_is_summed_or_unknown_and_a_budget_stop_is_inconclusive():
    priced = Rubric("Right.", model=Script(Reply('{"verdict": "yes"}', cost_usd=0.25)))
    assert run(cases("+++"), [priced, ExactMatch()]).cost_usd == 0.75
    assert run(cases("+"), [priced, Rubric("Kind.", model=Script(YES))]).cost_usd is None
    assert run(cases("+" * 30), [priced], max_calls=29).verdict == "inconclusive"


async def _streams(question):
    yield "+"


@pytest.mark.parametrize(
    "app",
    [
        lambda question: "+",
        lambda question: asyncio.sleep(0, "+"),
        lambda question: iter(["", "+"]),
        lambda question: {"actual_output": "+", "debug": 1},
        lambda case: Case(actual_output=case.expected_output),
        _streams,
    ],
)
def test_the_application_replaces_the_answer(app):
    (one,) = run(cases("-"), [ExactMatch()], app=app).cases
    assert (one.name, one.case.actual_output, one.passed) == ("c0", "+", True)


@pytest.mark.parametrize("app", [lambda question: None, lambda question: 1 / 0])
def test_an_old_answer_is_never_scored_in_place_of_the_applications(app):
    assert run(cases("+"), [ExactMatch()], app=app).counts["error"] == 1


def test_the_application_is_called_for_each_repeat():
    answers = iter("+-+")
    assert run(cases("+"), [ExactMatch()], app=lambda q: next(answers), repeats=3).flaky == ["c0"]


@pytest.mark.parametrize(("config", "most"), [(AsyncConfig(concurrency=3), 3), (SEQUENTIAL, 1)])
def test_concurrency_bounds_the_application(config, most):
    running, peak = 0, 0

    async def app(question):
        nonlocal running, peak
        peak = max(peak, running := running + 1)
        await asyncio.sleep(0.002)
        running -= 1
        return "+"

    result = run(cases("+" * 12), [ExactMatch()], app=app, async_config=config)
    assert (peak, [one.name for one in result.cases]) == (most, [f"c{n}" for n in range(12)])


def test_a_cases_judges_are_asked_at_once():
    both = threading.Barrier(2, timeout=10)

    def model(prompt):
        both.wait()
        return YES

    assert run(cases("+"), [Rubric(text, model=model) for text in ("Right.", "Kind.")]).passed


def test_without_a_store_nothing_is_written(capsys):
    asked = {"cache_config": CacheConfig(store=False), "display_config": DisplayConfig()}
    result = run(cases("+"), [Rubric("Right.", model=Script(YES))], **asked)
    assert (result.run.id, result.cases[0].passed, list(Path().iterdir())) == (None, True, [])
    assert capsys.readouterr().out.startswith("PASS  1 case: 1 passed.")


def test_a_store_that_cannot_be_written_is_found_before_any_call():
    Path(".calibrate").touch()
    with pytest.raises(CalibrateError, match="cannot be used"):
        run(cases("+"), [Rubric("Right.", model=(model := Script(YES)))])
    assert not model.requests


def test_a_long_run_streams_and_reads_its_results_back(monkeypatch):
    monkeypatch.setattr(recorder, "MOST_HELD", 10)
    result = run(iter(cases("++-" * 800)), [ExactMatch()])
    assert not isinstance(result.cases, list)
    assert [one.name for one in result.cases] == [f"c{n}" for n in range(2400)]
    assert (len(result.cases), result.cases[-1].name, result.cases[5:7][1].name) == (
        2400,
        "c2399",
        "c6",
    )
    assert (
        sum(1 for _ in result.failures())
        == 800
        == sql("SELECT sum(1 - success) FROM metric_data")[0][0]
    )


def test_odd_values_are_stored():
    odd = Case(
        actual_output="a\x00b 漢", metadata={"nan": float("nan"), "set": {1}, "any": object()}
    )
    run([odd], [scoring(Score(1.0, reason="half \ud83d", steps={"odd": object(), "x": "\ud83d"}))])
    (one,) = History().load().cases
    assert (one.case.actual_output, one.case.metadata["set"]) == ("a\x00b 漢", [1])


def test_a_result_is_true_only_if_it_passes():
    assert [bool(run(cases(signs), [ExactMatch()])) for signs in ("++", "+-")] == [True, False]


@dataclass
class Answer:
    actual_output: str


class Message:
    def __init__(self, text):
        self.text = text


@pytest.mark.parametrize(
    ("answer", "scored"),
    [
        ({"password": "hunter2"}, '{"password": "hunter2"}'),
        ([0] * 20_000 + ["end"], f'[{"0, " * 20_000}"end"]'),
        (iter(["30", None, " days", None]), "30 days"),
        (Answer("30 days"), "30 days"),
        (Message("30 days"), "30 days"),
    ],
    ids=["credential", "long", "stream", "dataclass", "object"],
)
def test_the_answer_is_scored_as_it_was_given(answer, scored):
    case = Case(input="Refund window?", expected_output=scored)
    assert run([case], [ExactMatch()], app=lambda _: answer).passed


@pytest.mark.parametrize("app", [lambda _: object(), lambda _: KeyError(), lambda _: sys.exit(0)])
def test_an_application_that_gives_no_text_passes_no_check_of_what_it_must_not_say(app):
    result = run(cases("+"), [Contains("secret", mode="none")], app=app)
    assert (result.cases[0].outcome, result.verdict) == ("error", "inconclusive")


def test_a_key_in_an_answer_is_seen_by_the_metrics_and_never_stored(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-of-the-application")
    checks = [ExactMatch(), Contains("sk-", mode="none")]
    result = run(cases("+"), checks, app=lambda _: f"Bad key {key}")
    result.save("results.json")
    assert [one.outcome for one in result.cases[0].metrics] == ["failed", "failed"]
    assert result.cases[0].case.actual_output == "Bad key [key]"
    assert not [f for f in Path().rglob("*") if f.is_file() and key.encode() in f.read_bytes()]


def test_a_copy_of_a_case_is_checked():
    assert (
        cases("+")[0].model_copy(update={"tools_called": ["find"]}).tools_called[0].name == "find"
    )
    with pytest.raises(ValueError, match="actual_output"):
        cases("+")[0].model_copy(update={"actual_output": {"a": 1}})


def test_leaving_the_process_from_a_metric_or_a_stream_is_an_error():
    class Leaving(Metric):
        async def measure(self, case, ask):
            sys.exit(0)

    async def stream(_):
        yield "30 days"
        sys.exit(0)

    results = run(cases("+"), [Leaving()]), run(cases("+"), [ExactMatch()], app=stream)
    assert [one.cases[0].outcome for one in results] == ["error", "error"]

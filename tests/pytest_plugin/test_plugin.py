import json
from pathlib import Path
from textwrap import dedent

import pytest

from calibrate import History
from tests.support.evaluations import run_pytest, save, sql

pytestmark = pytest.mark.heavy

HEAD = """
import asyncio, itertools, pytest
from calibrate import *
from calibrate import llm_unit, parametrize
from calibrate.metrics import *
from tests.support.evaluations import NO, YES, cases, scoring
from tests.support.scripted import Script
GOOD, BAD = cases("+-")
"""


def tests(source, *arguments):
    return run_pytest(HEAD + dedent(source), *arguments)


tests.__test__ = False


def outcomes():
    return {one.name.partition("::")[2]: one.outcome for one in History().load().cases}


def test_an_unrelated_suite_gets_no_output_and_no_file():
    done = run_pytest("def test_sum():\n    assert 1 + 1 == 2")
    assert (done.code, "calibrate" in done.out) == (0, False)
    assert sorted(path.name for path in Path().iterdir()) == ["pytest.ini", "test_own.py"]


def test_a_runs_assertions_are_one_stored_run_with_a_summary():
    done = tests(
        """
        def test_good(tmp_path, monkeypatch):
            monkeypatch.chdir(tmp_path)
            assert_test(GOOD, [ExactMatch()])
        def test_bad(): assert_test(BAD, [ExactMatch()])
        def test_then_bad():
            assert_test(GOOD, [ExactMatch()])
            assert False
        def test_twice():
            assert_test(GOOD, [ExactMatch()])
            priced = Script(Reply('{"verdict": "yes"}', cost_usd=0.25))
            assert_test(GOOD, [Rubric("Right.", model=priced)])
        def test_marked(): assert_test(cases("-", flaky=True)[0], [ExactMatch()])
        def test_unrelated(): pass
        """,
        "--calibrate-identifier=v1",
    )
    assert done.code == 1
    assert "FAIL  5 tests: 2 passed, 3 failed." in done.out
    assert "1 request, $0.25." in done.out
    assert "asyncio" not in done.out.partition("calibrate =")[0]
    assert sql("SELECT kind, identifier, dataset FROM test_runs") == [("pytest", "v1", "tests")]
    assert History().load().metrics["exact_match"].mean == 3 / 5
    assert list(outcomes())[3:6] == ["test_twice", "test_twice#1", "test_twice#2"]
    assert History().load().summary.blocking == 2


def test_repeats_give_each_tests_spread_and_name_the_threshold():
    done = tests(
        """
        wobbly = scoring(0.48, 0.53, 0.51)
        def test_wobbly(): assert_test(GOOD, [wobbly])
        @pytest.mark.parametrize("n", [1, 2])
        def test_steady(n): assert_test(GOOD, [ExactMatch()])
        """,
        "--calibrate-repeat=3",
        "test_own.py::test_wobbly",
        "test_own.py::test_steady[2]",
    )
    rows = [" ".join(line.split()) for line in done.out.splitlines()]
    assert "test_own.py::test_wobbly scripted 0.48 to 0.53 0.03 2/3 1 flaky" in rows
    assert "test_own.py::test_steady[2] exact_match 1.00 to 1.00 0.00 3/3 0" in rows
    assert "2 tests x 3 repeats: 1 passed, 1 flaky" in done.out
    assert "The threshold of scripted, 0.5, sits inside the jitter of 1 test." in done.out


def test_repeats_with_stored_replies_still_show_real_jitter():
    source = """
        judge = Rubric("Right.", model=Script(YES, NO, YES))
        def test_judged(): assert_test(GOOD, [judge])
        """
    for spent in ("3 requests", "Reused 3 stored replies"):
        done = tests(source, "--calibrate-repeat=3", "--calibrate-cache")
        assert (spent in done.out, "1 flaky" in done.out) == (True, True)


def test_evaluate_inside_a_test_reuses_replies_only_with_the_cache_flag():
    source = """
        def test_it(): evaluate([GOOD], [Rubric("Right.", model=Script(YES))]).check()
        """
    runs = [tests(source, "-s", *flags) for flags in [["--calibrate-cache"]] * 2 + [[]]]
    assert [done.code for done in runs] == [0, 0, 0]
    assert ["Reused 1 stored reply" in done.out for done in runs] == [False, True, False]


def test_a_loop_in_a_test_is_not_served_one_stored_sample():
    source = """
        def test_loop():
            judge = Rubric("Right.", model=Script(YES, NO))
            for _ in range(2): assert_test(GOOD, [judge])
        """
    assert tests(source, "--calibrate-cache").code == 1


UNITS = """
class Plain: pass
ROWS = [("a", "a"), ({"q": [1]}, {2, 1}), (Plain(), None)]
@llm_unit()
@pytest.mark.parametrize(("input", "expected_output"), ROWS)
def test_rows(input, expected_output):
    isinstance(input, dict) and input.clear()
    assert input == expected_output
@llm_unit(input_key="question", metadata_key="tags")
@pytest.mark.asyncio
async def test_async(question="a", expected_output="a", tags=None):
    await observe(name="nap")(asyncio.sleep)(0)
@llm_unit
class TestGroup:
    def test_bare(self): pass
    def test_skipped(self): pytest.skip()
"""


def test_llm_unit_records_rows_and_adds_no_item_twice():
    for _ in range(2):
        assert (
            tests(
                UNITS,
                "-p",
                "pytest_asyncio.plugin",
                "-o",
                "asyncio_default_fixture_loop_scope=function",
            ).code
            == 1
        )
    items = sql(
        "SELECT input, expected_output, metadata FROM dataset_items WHERE dataset = 'tests'"
    )
    assert [[text and json.loads(text) for text in item] for item in items] == [
        [{"input": "a"}, {"expected_output": "a"}, None],
        [{"q": [1]}, {"expected_output": [1, 2]}, None],
        [{"input": "<test_own.Plain object>"}, None, None],
        [None, None, None],
    ]
    rows = History().load().cases
    assert [[m.score for m in one.metrics if m.name == "Passed"] for one in rows] == [
        [1],
        [0],
        [0],
        [1],
        [1],
        [],
    ]
    assert [span.name for span in rows[3].spans] == ["test_own.py::test_async", "nap"]
    assert History().diff().comparable


@pytest.mark.parametrize("way", ["variable", "ini"])
def test_a_setting_turns_recording_off_and_assertions_still_hold(way, monkeypatch):
    if way == "variable":
        monkeypatch.setenv("CALIBRATE_TRACKING", "0")
    source = """
        @llm_unit()
        def test_unit(): pass
        def test_bad(): assert_test(BAD, [Rubric("Right.", model=Script(NO))])
        """
    done = tests(source, *["-o", "calibrate_tracking=false"] * (way == "ini"))
    assert ("1 failed, 1 passed" in done.out, Path(".calibrate").exists()) == (True, False)


def test_a_failure_to_record_fails_no_test_and_is_said_once():
    Path(".calibrate").touch()
    done = tests(
        """
        @llm_unit()
        @pytest.mark.parametrize("input", "abc")
        def test_unit(input): assert_test(GOOD, [Rubric("Right.", model=Script(YES))])
        """
    )
    assert (done.code, done.out.count("cannot be used"), "3 tests: 3 passed" in done.out) == (
        0,
        1,
        True,
    )


APP = """
@observe(type="retriever", metrics=[Contains("found")])
def retrieve(question): return ["found" if question != "hard" else "lost"]
@observe(type="tool")
def lookup(order): return "shipped"
@observe
def answer(question):
    retrieve(question)
    return lookup(question)
"""


def test_a_failing_component_fails_the_test_and_is_named():
    done = tests(
        APP
        + """
def test_easy(): answer("easy")
def test_hard(): assert answer("hard") == "shipped"
@pytest.fixture
def answered(): return answer("hard")
def test_by_fixture(answered): pass
def test_both(): assert answer("hard") == "other"
@pytest.mark.untraced
def test_left_alone(): answer("hard")
def test_no_metrics(): lookup("A-17")
"""
    )
    assert "3 failed, 3 passed" in done.out
    assert "retrieve/contains: score 0.00, threshold 0.5. The answer lacks 'found'." in done.out
    assert outcomes() == {"test_easy": "passed"} | dict.fromkeys(
        ["test_hard", "test_by_fixture", "test_both"], "failed"
    )


def test_each_assertion_reads_the_calls_about_its_own_case():
    done = tests(
        APP
        + """
def test_several():
    for question in "ab": answer(question)
    for question in "ab":
        expected = [{"name": "lookup", "arguments": {"order": question}}]
        case = Case(input=question, expected_tools=expected)
        assert len(assert_test(case, [ToolCorrectness(allow_extra=False)]).metrics) == 2
        assert len(assert_test(case, [Contains("shipped")]).metrics) == 1
"""
    )
    assert done.code == 0, done.out


def test_without_judges_the_rest_still_blocks_and_a_judged_test_is_never_green():
    done = tests(
        """
        judge = Rubric("Right.", model="openai:simulated")
        def test_plain(): assert_test(GOOD, [ExactMatch()])
        def test_judged(): assert_test(GOOD, [ExactMatch(), judge])
        def test_later_check():
            assert_test(GOOD, [judge])
            assert_test(BAD, [ExactMatch(), judge])
        def test_evaluate(): evaluate([GOOD], [judge]).check()
        """,
        "--calibrate-no-judges",
    )
    assert "1 failed, 1 passed, 2 skipped" in done.out


def test_the_summary_is_not_a_pass_when_a_test_fails_before_it_has_a_result():
    done = tests(
        """
        def test_plain(): assert_test(GOOD, [ExactMatch()])
        def test_no_key(): assert_test(GOOD, [Rubric("Right.", model="openai:simulated")])
        """
    )
    assert "OPENAI_API_KEY" in done.out
    assert outcomes() == {"test_plain": "passed", "test_no_key": "error"}


def test_a_dataset_gives_readable_ids_and_its_layers_policy():
    save(
        "evals/core/a.jsonl",
        [{"id": "refund", "input": "a", "output": "+"}, {"input": "Où is it?", "output": "+"}],
    )
    save("evals/production/a.jsonl", [{"id": "new", "input": "b", "output": "-"}])
    done = tests("@parametrize('evals')\ndef test_it(case): assert_test(case, [Contains('+')])")
    assert (done.code, "1 warning" in done.out) == (0, True)
    names = [name[:-6] if "is-it" in name else name for name in outcomes()]
    assert names == ["test_it[refund]", "test_it[ou-is-it", "test_it[new]"]
    assert History().load().summary.layers == {"core": {"passed": 2}, "production": {"failed": 1}}


def test_a_case_whose_application_crashes_newly_fails_instead_of_vanishing():
    source = """
        @parametrize(cases("+"))
        def test_it(case): assert_test(Case(actual_output={}), [Contains("+")])
        """
    for answer in ("'+'", "str(1 / 0)"):
        tests(source.format(answer))
    assert History().diff().newly_failing == ["test_own.py::test_it[c0]"]


def test_neither_a_recorded_answer_nor_the_production_layer_hides_what_went_wrong():
    done = tests(
        """
        @parametrize([GOOD])
        def test_stale(case):
            observe(lambda question: "wrong")(case.input)
            assert_test(case, [ExactMatch()])
        def test_outage():
            case = GOOD.model_copy(update={"metadata": {"layer": "production"}})
            assert_test(case, [scoring(ValueError())])
        """
    )
    assert (done.code, "2 failed" in done.out) == (1, True)

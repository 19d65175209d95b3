import subprocess
from pathlib import Path

import numpy as np
import pytest

from calibrate import Case, History, Rubric, calibrate_judge, observe
from calibrate.calibration.history import kappa_history, latest_calibrations, record_calibration
from calibrate.evaluation.history import p_value
from calibrate.metrics import ExactMatch
from tests.support.commands import command
from tests.support.evaluations import NO, YES, cases, run, sql
from tests.support.places import ROOT
from tests.support.scripted import Script

TABLES = ("test_runs", "test_cases", "metric_data", "traces", "spans")


@observe(type="retriever")
def search(question):
    return ["A passage."]


@observe
def answer(question):
    search(question)
    return "+"


def test_the_documented_query_works_as_typed():
    run(cases("+-"), [ExactMatch()])
    run(cases("++++-"), [ExactMatch()])
    assert sql(
        "SELECT r.id, m.name, avg(m.score) FROM metric_data m "
        "JOIN test_runs r ON r.id = m.test_run_id GROUP BY r.id, m.name"
    ) == [(1, "exact_match", 0.5), (2, "exact_match", 0.8)]
    assert sql("SELECT input, actual_output FROM test_cases WHERE outcome = 'failed'")[0] == (
        "q1",
        "-",
    )


def test_every_table_and_column_is_documented():
    run(cases("+"), [ExactMatch()])
    sections = (ROOT / "docs/store.md").read_text().split("\n### ")
    for (table,) in sql(
        "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    ):
        (section,) = (text for text in sections if text.startswith(f"`{table}`"))
        for (column,) in sql(f"SELECT name FROM pragma_table_xinfo('{table}')"):
            assert f"`{column}`" in section, (table, column)


def test_a_run_records_its_identifier_commit_dataset_and_judges():
    who = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init", "-q"], [*who, "commit", "-q", "--allow-empty", "-m", "Start"]):
        subprocess.run(["git", *step], check=True)
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    live = run(cases("+-"), [Rubric("Right.", model=Script(YES, NO))], identifier="v1", repeats=2)
    _calibration(YES)
    for name in (1, "v1", commit[:7], None):
        kept = History().load(name)
        assert (kept.run.git_commit, kept.run.identifier) == (commit, "v1")
    assert len(kept.run.judges[0]["fingerprint"]) == 16
    assert (kept.to_dict(), repr(kept)) == (live.to_dict(), repr(live))


def test_an_empty_history_says_so_and_makes_no_file():
    assert "No runs yet" in command("history").out
    assert command("history", "list", "--json").json["runs"] == []
    assert [command("history", *rest).code for rest in (["show"], ["diff"], ["show", 4])] == [2] * 3
    assert not list(Path().iterdir())


def test_show_draws_the_span_tree_and_a_trace_becomes_a_case():
    result = run(cases("-"), [ExactMatch()], app=answer)
    lines = command("history", "show").out.splitlines()[-4:]
    assert [line.partition(" [")[0] for line in lines[1:]] == [
        "    answer",
        "      search",
        "    exact_match",
    ]
    case = History().trace_case(lines[0].split()[1][:8])
    assert (case.input, case.actual_output, case.retrieval_context) == ("q0", "+", ["A passage."])
    assert command("history", "show", "--json").json == result.to_dict()


def test_a_killed_run_is_shown_as_far_as_it_got():
    run(cases("++"), [ExactMatch()])
    sql("UPDATE test_runs SET summary = '{}', seconds = NULL")
    assert "unfinished" in command("history").out
    assert (History().load().verdict, History().load().counts["passed"]) == ("inconclusive", 2)


def test_diff_names_the_cases_that_newly_fail_and_weighs_the_change():
    for pattern in ("+" * 11 + "-", "-" + "+" * 11, "-" * 9 + "+++"):
        run(cases(pattern), [ExactMatch()])
    small, large = History().diff(1, 2), History().diff()
    assert (small.newly_failing, small.newly_passing) == (["c0"], ["c11"])
    assert (small.comparable, small.overall.exceeds_noise) == (True, False)
    assert large.overall.p_value == pytest.approx(2 / 2**8, abs=0.003)
    assert command("history", "diff").out.startswith(
        "WORSE  run 2 to run 3: pass rate 0.92 -> 0.25"
    )
    assert command("history", "diff", 3, 1, "--json").json["overall"]["exceeds_noise"]


def test_repeats_count_only_where_they_are_new_answers():
    for pattern in ("++++", "+++-"):
        run(cases(pattern), [ExactMatch()], repeats=5)
    assert History().diff().overall.p_value == 1
    for answer in "+-":
        run(cases("+"), [ExactMatch()], app=lambda question, said=answer: said, repeats=5)
    assert History().diff().overall.p_value == pytest.approx(2 / 252, abs=0.003)


def test_many_metrics_share_one_chance_of_a_false_alarm():
    def metric(n):
        def check(case):
            return case.actual_output == "+" or int(case.input[1:]) >= 6 - n

        check.__name__ = f"m{n}"
        return check

    for pattern in ("++++++", "------"):
        run(cases(pattern), list(map(metric, range(4))))
    # Six of six is p = 1/32 alone, and there are four different tests.
    assert History().diff().metrics[0].p_value == pytest.approx(4 / 32, abs=0.015)


def test_with_one_repeat_the_test_is_mcnemars():
    from math import comb

    pairs = [(1, 1, 0, 1)] * 12 + [(0, 1, 1, 1)] * 4 + [(1, 1, 1, 1)] * 50
    assert p_value(pairs) == pytest.approx(
        2 * sum(comb(16, k) for k in range(5)) / 2**16, abs=0.006
    )


def test_an_unchanged_noisy_application_seldom_raises_an_alarm():
    rng = np.random.default_rng(1)
    passes = rng.binomial(2, rng.beta(2, 0.5, 60), (100, 2, 60)).tolist()
    alarms = sum(p_value((a, 2, b, 2) for a, b in zip(*two, strict=True)) < 0.05 for two in passes)
    assert alarms <= 8


def test_diff_warns_when_the_dataset_or_the_judge_differs():
    judge = {"model": Script(YES)}
    run(cases("+++"), [Rubric("Right.", **judge)])
    edited = [*cases("+"), Case(id="c1", input="new", actual_output="+"), Case(actual_output="+")]
    run(edited, [Rubric("Right.", **judge)])
    run(edited, [Rubric("Kind.", threshold=0.9, **judge), Rubric("Brief.", name="brief", **judge)])
    assert History().diff(1, 2).overall.cases == 1
    assert "dataset differs (1 added, 1 removed or skipped, 1 edited)" in repr(History().diff(1, 2))
    assert History().diff().warnings == [
        "The judge differs for 'rubric'.",
        "The threshold differs for 'rubric'.",
        "Only one of the runs used 'brief'.",
    ]
    assert command("history", "diff").out.startswith("NOT COMPARABLE")


def test_prune_removes_all_of_a_run_and_no_reply():
    for _ in range(3):
        run(cases("+"), [Rubric("Right.", model=Script(YES))], app=answer)
    before = [sql(f"SELECT count(*) FROM {table}")[0][0] for table in TABLES]
    assert command("history", "prune").code == 2
    assert command("history", "prune", "--days", 1).out == "Removed 0 runs.\n"
    assert command("history", "prune", "--keep", 1).out == "Removed 2 runs.\n"
    assert [3 * sql(f"SELECT count(*) FROM {table}")[0][0] for table in TABLES] == before
    assert (History().load().run.id, sql("SELECT count(*) FROM replies")) == (3, [(3,)])


def _calibration(*replies):
    judge, labels = Rubric("Right.", model=Script(*replies)), ["pass", "pass", "fail", "fail"]
    asked = {"repeats": 1, "concurrency": 1, "fresh": True, "show_progress": False}
    return calibrate_judge(judge, cases("++--"), labels, **asked)


def test_calibrations_and_gates_give_kappa_over_time_and_the_last_can_be_drawn_again():
    _calibration(YES, YES, NO, NO)
    last = _calibration(YES, NO, NO, NO)
    record_calibration(last, Path(), {"verdict": "fail", "stopped_early": True})
    points = [(point.kind, point.kappa, point.verdict) for point in kappa_history(Path())]
    assert points == [("calibration", 1, None), ("calibration", 0.5, None), ("gate", None, "fail")]
    ((run, kept),) = latest_calibrations(Path()).items()
    assert (run, kept.to_dict()) == (2, last.to_dict() | {"progress": None})
    assert History().calibration(1).kappa.value == 1
    assert "0.50 [" in command("history", "kappa").out
    assert "rubric kappa 1.00" in command("history", "show", 1).out
    assert [run["id"] for run in command("history", "--kind", "gate", "--json").json["runs"]] == [3]


def test_a_store_that_cannot_be_written_does_not_fail_a_gate(capsys):
    result = _calibration(YES, YES, NO, NO)
    Path("locked").mkdir()
    Path("locked/.calibrate").touch()
    assert record_calibration(result, Path("locked"), {"verdict": "pass"}) is None
    assert "Not added to the history" in capsys.readouterr().err

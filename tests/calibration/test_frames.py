import pandas as pd
import pytest

from calibrate import Case, agree, calibrate_judge, evaluate

TABLE = pd.DataFrame(
    {
        "input": list("abcd"),
        "actual_output": ["yes", "no", "no", "no"],
        "topic": pd.Categorical(list("ppqq")),
        "human": ["pass", "fail", "pass", "fail"],
        "judge": ["pass", "fail", "fail", "fail"],
    },
    index=[40, 30, 20, 10],
)


def says_yes(case):
    return case.actual_output == "yes"


def live(table):
    return calibrate_judge(says_yes, table.drop(columns="judge"), repeats=1)


@pytest.mark.parametrize("measure", [agree, live])
@pytest.mark.parametrize(
    "table",
    [TABLE, TABLE.assign(id=[7, 11, 3, 1]), TABLE.rename_axis("case_id"), TABLE.set_axis([5] * 4)],
)
def test_a_frame_comes_back_with_its_index_and_columns(measure, table):
    frame = measure(table).to_frame()
    assert frame.index.equals(table.index)
    assert frame["topic"].equals(table["topic"])
    assert list(frame["disagrees"]) == [False, False, True, False]


def test_an_evaluation_keeps_the_index_on_each_of_a_cases_rows():
    frame = evaluate(TABLE, [says_yes], repeats=2).to_frame()
    assert list(frame.index) == [40, 40, 30, 30, 20, 20, 10, 10]
    assert list(frame.query("outcome == 'passed'")["topic"]) == ["p", "p"]


def test_ids_keep_their_type_so_that_they_merge():
    table = TABLE.assign(case_id=[7, 11, 3, 1])
    merged = table.merge(agree(table).to_frame()[["case_id", "disagrees"]], on="case_id")
    assert list(merged.query("disagrees")["case_id"]) == [3]


def test_series_keep_their_index():
    assert list(agree(TABLE["human"], TABLE["judge"]).to_frame().query("disagrees").index) == [20]


def test_a_long_table_gives_each_case_only_what_its_rows_share():
    labels = pd.DataFrame(
        {
            "case_id": ["x", "x", "y", "y"],
            "annotator": ["a", "b"] * 2,
            "label": ["pass", "pass", "fail", "fail"],
            "topic": list("ppqq"),
            "reason": ["", "", "Wrong date.", ""],
        }
    )
    frame = agree(labels, {"z": "pass", "y": "pass", "x": "pass"}).to_frame()
    assert (list(frame["case_id"]), list(frame["topic"][:2])) == (["x", "y", "z"], ["p", "q"])
    assert list(frame["notes"]) == [[], ["Wrong date."], []]
    assert "annotator" not in frame


def test_metadata_becomes_columns_and_never_replaces_a_result():
    cases = [Case(id=str(n), actual_output="no", metadata={"n": n, "verdict": "?"}) for n in (1, 2)]
    frame = calibrate_judge(says_yes, cases, ["pass", "fail"], repeats=1).to_frame()
    assert (list(frame["n"]), list(frame["verdict"])) == ([1, 2], ["fail", "fail"])

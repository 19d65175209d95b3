"""No guess decides a kappa: a sheet gives the right one, or a question and a command that does."""

import io
import json
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from calibrate import Dataset, InputError, agree, calibrate_judge
from calibrate.cli import main
from calibrate.core.choices import ColumnError
from tests.support.commands import command
from tests.support.sheets import followed, labels_in, saved

PEOPLE = ["pass", "pass", "fail", "fail", "pass", "fail", "pass", "pass"]
JUDGE = ["pass", "fail", "fail", "fail", "pass", "pass", "pass", "pass"]
OTHER = ["fail", "pass", "fail", "pass", "pass", "fail", "fail", "pass"]
IDS = [f"c{at}" for at in range(8)]
KAPPA = pytest.approx(cohen_kappa_score(PEOPLE, JUDGE))

NAMES = (
    "model topic true_nli human_checked judge_cached model_score auto_flag final_answer "
    "gpt_latency reviewed correct output answer result value class is_gold user_id run_date "
    "prediction ground_truth final_verdict ai_generated llm_output match score grade a1 "
    "expert_level label_source human_notes judge_agrees decision rating "
    "label verdict judge_name judge_model gold labels verdicts"
)
BYSTANDERS = st.dictionaries(
    st.sampled_from(NAMES.split()),
    st.sampled_from([OTHER, PEOPLE, JUDGE, ["pass"] * 8, [1, 0] * 4, [*"xy"] * 4, IDS, [""] * 8]),
    max_size=4,
)


def rows_of(columns):
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(
    key=st.sampled_from(["id", "Case ID", "ticket_id"]),
    label=st.sampled_from(["human", "label", "Human Label", "expert_rating"]),
    verdict=st.sampled_from(["judge", "verdict", "LLM", "judge_score", "gpt-4"]),
    extra=BYSTANDERS,
    shape=st.sampled_from(["rows", "columns", "two", "two with a copy", "long", "nested"]),
    random=st.randoms(use_true_random=False),
)
def test_bystanders_and_shapes_give_the_same_kappa_or_a_refusal(
    key, label, verdict, extra, shape, random
):
    def mixed(columns):
        return dict(random.sample(list(columns.items()), len(columns)))

    extra = {name: cells for name, cells in extra.items() if name not in (label, verdict)}
    ours, theirs = {key: IDS, label: PEOPLE, **extra}, {key: IDS, verdict: JUDGE, **extra}
    rows = rows_of(mixed(ours | theirs))
    random.shuffle(rows)
    sources = {
        "rows": [rows],
        "columns": [pd.DataFrame(rows)],
        "two": [rows_of(mixed(ours)), rows_of(mixed(theirs))[::-1]],
        "two with a copy": [rows_of(mixed(ours)), rows],
        "long": [[{**row, "annotator": who} for who in ("Ann", "Bo") for row in rows]],
        "nested": [[{key: row.pop(key), "metadata": row} for row in map(dict, rows)]],
    }[shape]
    try:
        found = [(one.cases, one.kappa.value) for one in agree(*sources)]
    except InputError:
        assert extra or key == "ticket_id" or shape == "nested"
    else:
        assert found == [(8, KAPPA)]


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(
    side=st.sampled_from(["label", "verdict"]),
    name=st.sampled_from(["QA result", "ok", "bot_says", "Ann", "passed", "check 2"]),
    bystander=st.sampled_from(["label", "verdict", "rating", "score", "gold", "pred", "is_hard"]),
    one_sheet=st.booleans(),
)
def test_a_bystander_with_a_usual_name_never_stands_in_for_a_column_with_an_unusual_one(
    side, name, bystander, one_sheet
):
    tables = {"label": {"id": IDS, "human": PEOPLE}, "verdict": {"id": IDS, "judge": JUDGE}}
    tables[side] = {"id": IDS, bystander: OTHER, name: PEOPLE if side == "label" else JUDGE}
    sources = [tables["label"] | tables["verdict"]] if one_sheet else [*tables.values()]
    with pytest.raises(ColumnError) as asked:
        agree(*sources)
    offered = [choice.added_to({}) for choice in asked.value.choices]
    named = next(one for one in offered if one.get(side) == [name])
    assert agree(*sources, columns=named).kappa.value == KAPPA


@pytest.mark.parametrize(
    "columns",
    [
        {"my_verdict": PEOPLE, "judge": JUDGE},
        {"human_ok": PEOPLE, "bot_says": JUDGE, "topic": [*"xy"] * 4},
        {"label": JUDGE, "human_label": PEOPLE},
        {"Ann": PEOPLE, "Bo": PEOPLE, "judge": JUDGE},
        {"human": PEOPLE, "judge_output": [f"It names a date.\nVerdict: {v}" for v in JUDGE]},
        {"human": PEOPLE, "model": ["big", "small"] * 4, "verdict": JUDGE},
        {"annotations": [[{"by": "Ann", "label": [p]}] for p in PEOPLE], "judge": JUDGE}
        | {"metadata": [{"true_nli": verdict} for verdict in JUDGE]},
        {"label": PEOPLE, "calls": [[{"decision": v}, {"decision": "fail"}] for v in JUDGE]},
    ],
    ids=lambda columns: ",".join(columns),
)
def test_the_first_command_gives_the_right_kappa(columns):
    (judge,) = followed(saved("s.jsonl", rows_of({"id": IDS, **columns})))
    assert (judge["cases"], judge["kappa"]["value"]) == (8, KAPPA)


@pytest.mark.parametrize("who", ["reviewer", "person"])
@pytest.mark.parametrize("numbered", [True, False])
def test_several_rows_for_a_case_are_never_several_cases(who, numbered):
    rows = rows_of({"response_id": IDS, "human": PEOPLE, "judge": JUDGE})
    rows = [{**row, who: name} for row in rows for name in ("Ann", "Bo", "Cy")]
    rows = [{"id": at, **row} for at, row in enumerate(rows)] if numbered else rows
    (judge,) = followed(saved("s.jsonl", rows))
    assert (judge["cases"], judge["kappa"]["value"]) == (8, KAPPA)


def test_a_judges_name_that_only_divides_the_cases_is_asked_about_in_the_long_form_too():
    rows = rows_of({"id": IDS, "judge_name": [*"xy"] * 4, "human": PEOPLE, "verdict": JUDGE})
    rows = [{**row, "annotator": who} for who in ("Ann", "Bo") for row in rows]
    (judge,) = followed(saved("s.jsonl", rows))
    assert (judge["cases"], judge["kappa"]["value"]) == (8, KAPPA)


def test_an_id_of_two_columns_is_suggested_and_joins_files_and_cases():
    key = {"id": [1, 2, 3, 4] * 2, "system": [*"aaaabbbb"]}
    labels = saved("l.jsonl", rows_of({**key, "label": PEOPLE}))
    verdicts = saved("v.jsonl", rows_of({**key, "verdict": JUDGE})[::-1])
    assert followed(labels, verdicts)[0]["kappa"]["value"] == KAPPA
    cases = saved("c.jsonl", rows_of({**key, "call": [{"q": name} for name in IDS]}))
    result = agree(labels, verdicts, cases=cases, columns={"id": [*key], "input": "call.q"})
    assert [(one.id, one.case.input) for one in result.disagreements] == [
        ("2/a", "c1"),
        ("2/b", "c5"),
    ]


def test_the_result_begins_with_what_was_read():
    saved("s.csv", "ticket_id,human,judge\n7,pass,pass\n8,fail,pass\n9,,\n")
    outcome = command("agree", "s.csv")
    first = "Read 3 cases from s.csv (id 'ticket_id', labels 'human', verdicts 'judge')."
    assert outcome.out.startswith(f"{first}\n")
    assert outcome.out.count(first) == 1
    assert (agree("s.csv").disagreement_ids, agree("s.csv").errors) == (["8"], 0)


def test_a_result_names_no_folder_of_its_owner(tmp_path, monkeypatch):
    labels = saved(tmp_path / "work/data/l.csv", "input,label\nx,pass\ny,fail\ny,fail\n")
    verdicts = saved(tmp_path / "private/v.csv", "input,verdict\nx,pass\ny,fail\nTotal,\n")
    monkeypatch.chdir(tmp_path / "work")
    result = agree(labels, verdicts)
    assert "from data/l.csv (" in repr(result)
    assert "Joined v.csv to data/l.csv" in repr(result)
    assert tmp_path.name not in result._repr_html_()


def test_a_terminal_offers_a_choice(monkeypatch, capsys):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    saved("s.jsonl", rows_of({"id": IDS, "ok": PEOPLE, "judge": JUDGE}))
    monkeypatch.setattr(sys, "stdin", Terminal("1\n"))
    monkeypatch.setattr(sys, "stderr", said := Terminal())
    with pytest.raises(SystemExit, match="0"):
        main(["agree", "s.jsonl"])
    assert "Running: calibrate agree s.jsonl --column label=ok" in said.getvalue()
    assert "kappa 0.47" in capsys.readouterr().out


def test_a_projects_judge_is_told_what_to_put_in_its_table():
    saved("c.jsonl", rows_of({"id": IDS, "actual_output": IDS, "ok": PEOPLE}))
    saved("calibrate.toml", '[judges.j]\nmetric = "contains"\ntext = "c"\ncases = "c.jsonl"\n')
    assert 'columns = {label = ["ok"]}' in command("run").err


@pytest.mark.parametrize(
    "columns", [{"id": "ticket"}, {"annotator": "who"}, {"label": "human", "verdict": "human"}]
)
def test_a_name_that_cannot_be_meant_is_refused(columns):
    with pytest.raises(InputError, match=r"unknown column|cannot be label and verdict"):
        agree({"id": IDS, "human": PEOPLE, "judge": JUDGE}, columns=columns)


def test_paths_name_items_and_lists_of_ratings():
    rows = [
        {
            "id": name,
            "votes": [{"by": "Ann", "ok": None}, {"by": "Bo", "ok": label}][at % 2 :],
            "calls": [{"said": verdict}, {"said": label}],
        }
        for at, (name, label, verdict) in enumerate(zip(IDS, PEOPLE, JUDGE, strict=True))
    ]
    named = {"label": "votes[].ok", "annotator": "votes[].by"}
    read = labels_in(saved("s.jsonl", rows), **named)
    assert sorted(one for one in read if one[2]) == [
        (c, "Bo", p) for c, p in zip(IDS, PEOPLE, strict=True)
    ]
    assert agree(rows, columns={**named, "verdict": "calls[0].said"}).kappa.value == KAPPA
    assert agree(rows, columns={**named, "verdict": "calls[*].said"}).repeats == 2
    sheet = [["human", "raw"], *zip(PEOPLE, (json.dumps({"a": v}) for v in JUDGE), strict=True)]
    assert agree(saved("s.csv", sheet), columns={"verdict": "raw.a"}).kappa.value == KAPPA


def test_labels_deep_in_the_cases_are_named_by_path():
    cases = rows_of({"id": IDS, "input": JUDGE, "metadata": [{"qa": {"ok": p}} for p in PEOPLE]})
    for path in ("qa.ok", "metadata.qa.ok"):
        found = calibrate_judge(
            lambda c: c.input == "pass", cases, columns={"label": path}, repeats=1
        )
        assert found.kappa.value == KAPPA


def test_an_object_of_lists_is_a_table_and_a_report_is_not():
    lists = {"human": PEOPLE, "judge": JUDGE, "about": "dev", "sources": ["x"]}
    assert agree(saved("a.json", lists)).kappa.value == KAPPA
    with pytest.raises(InputError, match="one length"):
        agree(saved("a.json", {**lists, "judge": JUDGE[1:]}))
    saved("r.json", {"n": 8, "each": rows_of({"human": PEOPLE, "judge": JUDGE})})
    for columns in ({}, {"label": "each[].human", "verdict": "each[].judge"}):
        with pytest.raises(InputError, match=r"r\.json#each"):
            agree("r.json", columns=columns)
    assert agree("r.json#each").kappa.value == KAPPA


def test_a_verdict_cell_may_be_a_reply():
    replies = ["PASS: fine", "FAIL - wrong date", '{"verdict": "no"}', "[RESULT] fail"]
    replies += ["<think>No?</think>Yes.", "Verdict: pass", "I cannot tell, sorry.", "FAIL or not"]
    result = agree(PEOPLE, replies)
    assert result.kappa.value == pytest.approx(cohen_kappa_score(PEOPLE[:6], JUDGE[:6]))
    assert (result.errors, result.scale.kind) == (2, "binary")
    assert result.disagreements[0].calls[0].reason == "FAIL - wrong date"
    quoting = {"input": ["?"] * 2, "output": ["Verdict: pass", "So."], "human": ["fail", "pass"]}
    assert agree({**quoting, "judge": ['It says "Verdict: pass".'] * 1 + ["Yes."]}).errors == 1


def test_a_label_with_a_remark_is_no_class():
    with pytest.raises(InputError, match="row 2: unknown label 'fail - late'"):
        agree(["pass", "fail - late", "fail"], JUDGE[:3])
    with pytest.raises(InputError, match="unknown label 'inf'"):
        agree([float("inf"), 0, 1], [1, 0, 1])
    assert agree([*PEOPLE, "excluded"], [*JUDGE, "pass"]).kappa.value == KAPPA


def test_a_judges_zero_below_the_labels_needs_a_declared_scale():
    with pytest.raises(InputError, match="--scale 0-2"):
        agree([1, 2, 2, 1], [0, 2, 2, 1])
    assert agree([1, 2, 5, 1], [0, 2, 5, 1]).errors == 1


@pytest.mark.parametrize("weights", ["none", "quadratic"])
def test_a_half_point_favours_neither_side(weights):
    people, judge = np.array([3.5, 4.5, 2.5, 1.5, 1, 5]), np.array([4, 5, 3, 2, 1, 5])
    one, mirror = (
        agree(people, judge, weights=weights),
        agree(6 - people, 6 - judge, weights=weights),
    )
    assert one.agreement.value == mirror.agreement.value == pytest.approx(4 / 6)
    assert one.kappa.value == pytest.approx(mirror.kappa.value)
    assert one.confusion == pytest.approx(mirror.confusion[::-1, ::-1])
    assert agree(people, people, weights=weights).kappa.value == 1


def test_pandas_na_is_a_missing_label():
    result = agree(pd.Series([pd.NA, True, False], dtype="boolean"), pd.Series([True, True, False]))
    assert (result.cases, result.kappa.value) == (2, 1)


@pytest.mark.parametrize("cell", ["['a b'\n \"c'd\"]", '["a b",\xa0"c\'d"]', "['a b', \"c'd\"]"])
def test_a_list_in_a_cell_keeps_its_passages_apart(cell):
    (case,) = Dataset.load(saved("c.csv", [["input", "contexts"], ["?", cell]]))
    assert case.retrieval_context == ["a b", "c'd"]


@pytest.mark.parametrize(
    ("text", "notes"),
    [
        ("id,label,note\na,fail,Late.\n", ["Late."]),
        ("id,label,critique\na,fail,Late.\n", ["Late."]),
        ("id,human,judge,reason\na,fail,pass,Fine.\n", [""]),
        ("id,rater 1,rater 2,rater 2 note\na,fail,fail,Late.\n", ["", "Late."]),
    ],
)
def test_an_annotators_note_is_the_labels_reason(text, notes):
    assert [note for (note,) in labels_in(saved("l.csv", text), "reason")] == notes

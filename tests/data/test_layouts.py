"""Which columns are labels, verdicts, raters, repeats and criteria, and how files are joined."""

import pytest

from calibrate import InputError, agree
from calibrate.data.loading import both_sheets, matched
from tests.support.commands import command
from tests.support.sheets import followed, labels_in, ratings, saved


def compared(labels, verdicts=None, criterion=None, **columns):
    """For each criterion: its annotators, and its (judge, repeat) pairs."""
    second = verdicts and saved("verdicts.csv", verdicts)
    sheets = both_sheets(saved("labels.csv", labels), second, columns, None, (), criterion)
    return {
        name: (sorted(ours.rater.counts()), sorted(set(ratings(theirs, "rater", "repeat"))))
        for name, ours, theirs in matched(*sheets, criterion)
    }


def table(header, *constants):
    """Two cases, with pass and fail in every column after the id and the constants."""
    rated = len(header.split(",")) - 1 - len(constants)
    rows = ([case, *constants, *[label] * rated] for case, label in (("a", "pass"), ("b", "fail")))
    return "\n".join([header, *map(",".join, rows)])


@pytest.mark.parametrize(
    ("text", "humans", "judges"),
    [
        (table("id,human,judge"), ["human"], [("judge", "")]),
        (table("ID,Gold,LLM"), ["Gold"], [("LLM", "")]),
        (table("id,label,verdict"), ["human"], [("judge", "")]),
        (table("id,y_true,y_pred"), ["y_true"], [("y_pred", "")]),
        (table("id,Rater A,Rater B,judge"), ["Rater A", "Rater B"], [("judge", "")]),
        (table("id,human,judge_x1,judge_big"), ["human"], [("judge_big", ""), ("judge_x1", "")]),
        (table("id,score,human,verdict", "0.7"), ["human"], [("judge", "")]),
        (table("id,human,mistral,qwen"), ["human"], [("mistral", ""), ("qwen", "")]),
        (table("id,human,run 1,run 2"), ["human"], [("judge", "1"), ("judge", "2")]),
        (table("id,human,gpt_run1,gpt_run2"), ["human"], [("gpt", "1"), ("gpt", "2")]),
        (table("id,judge,human,verdict", "v2"), ["human"], [("v2", "")]),
        (table("id,model,human,judge_score", "app"), ["human"], [("judge_score", "")]),
        (table("id,ground_truth,label,judge", "Paris"), ["human"], [("judge", "")]),
        (table("id,rater 1,final_label,judge"), ["final", "rater 1"], [("judge", "")]),
        (table("id,notes,notes,human,judge", "x", "y"), ["human"], [("judge", "")]),
    ],
)
def test_side_by_side(text, humans, judges):
    assert compared(text) == {"": (humans, judges)}


@pytest.mark.parametrize(
    ("text", "judges"),
    [
        (table("id,gpt-4,mistral"), [("gpt-4", ""), ("mistral", "")]),
        (table("id,verdict_1,verdict_2"), [("judge", "1"), ("judge", "2")]),
        (table("id,judge,run1,run2", "v2"), [("v2", "1"), ("v2", "2")]),
        (table("id,judge,criterion,repeat,label", "correct", "", "0"), [("correct", "0")]),
        ("id,model,verdict\na,big,pass\na,small,fail\n", [("big", ""), ("small", "")]),
        (table("id,label"), [("judge", "")]),
        (table("id,judge,label", "v2"), [("v2", "")]),
        (table("id,label,verdict"), [("judge", "")]),
        ("id,judge,verdict\na,a,pass\na,b,fail\n", [("a", ""), ("b", "")]),
    ],
)
def test_verdicts_in_a_file_of_their_own(text, judges):
    assert compared(table("id,label"), text) == {"": (["human"], judges)}


@pytest.mark.parametrize(
    ("labels", "verdicts"),
    [
        (table("id,human_fit,human_wit,judge_fit,judge_wit"), None),
        (table("id,Fit,Wit,other"), table("id,judge_fit,judge_wit")),
        (table("id,fit,wit"), "id,criterion,verdict\na,fit,pass\na,wit,pass\n"),
    ],
)
def test_columns_named_alike_on_both_sides_are_criteria(labels, verdicts):
    found = compared(labels, verdicts)
    assert {name: (humans, len(judges)) for name, (humans, judges) in found.items()} == {
        "fit": (["human"], 1),
        "wit": (["human"], 1),
    }


@pytest.mark.parametrize(
    ("text", "readings"),
    [
        (table("id,passed"), ["verdict=passed"]),
        ("id,label,score\na,pass,0.9\nb,fail,0.2\n", ["verdict=label", "verdict=score"]),
        (table("id,judge_label,judge_score"), ["verdict=judge_label", "verdict=judge_score"]),
        (table("id,verdict,bot"), ["verdict=verdict", "verdict=bot"]),
        (table("id,judge,verdict"), ["verdict=verdict", "verdict=judge"]),
        ("id,judge,label\na,1,1\na,2,0\nb,1,1\nb,2,1\n", ["verdict=label"]),
        ("id,model,verdict\na,x,pass\nb,y,fail\n", ["judge_name=none", "judge_name=model"]),
    ],
)
def test_each_possible_reading_has_its_command(text, readings):
    outcome = command("agree", saved("l.csv", table("id,label")), saved("v.csv", text))
    assert outcome.code == 2
    for reading in readings:
        assert f"  calibrate agree l.csv v.csv --column {reading}\n" in outcome.err


def test_a_flat_export_from_label_studio_needs_no_name_for_its_one_question():
    text = "annotation_id,annotator,created_at,id,text,lead_time,tone\n7,2,today,1,Hi,3.5,warm\n"
    assert labels_in(saved("export.csv", text)) == [("1", "2", "warm")]


def test_one_sheet_given_twice_is_not_compared_with_itself():
    path = saved("s.csv", "id,label,judge\na,pass,pass\nb,fail,pass\n")
    assert agree(path, path).kappa.value == 0


def test_qualities_are_never_taken_for_annotators():
    labels, verdicts = table("id,accuracy,tone"), table("id,verdict")
    with pytest.raises(InputError, match="criteria 'accuracy', 'tone'"):
        compared(labels, verdicts, label=["accuracy", "tone"])
    assert compared(labels, verdicts, "tone") == {"tone": (["tone"], [("judge", "")])}


def test_unlike_columns_are_ambiguous_until_one_is_named():
    path = saved("labels.csv", "id,ok,level\na,pass,3\nb,fail,5\n")
    with pytest.raises(InputError, match="If 'level' holds people's labels"):
        labels_in(path)
    assert labels_in(path, "label", label="Level") == [("3",), ("5",)]
    with pytest.raises(InputError, match="Did you mean 'level'"):
        labels_in(path, label="levl")


def test_a_column_like_the_labels_that_is_not_read_is_pointed_out():
    assert "Did not read 'Bo'" in " ".join(agree(saved("s.csv", table("id,human,Bo,judge"))).notes)


def test_lists_in_json_are_annotators_and_repeats():
    records = [{"id": at, "labels": [at, at], "verdicts": [at, at, 1]} for at in (0, 1)]
    result = agree(saved("all.jsonl", records))
    assert (result.repeats, result.human_kappa.value, result.jitter.unstable_share) == (3, 1, 0.5)


def test_what_a_labelling_page_adds_is_carried_and_never_taken_for_labels():
    text = "case_id,note,case_hash,stratum,weight,settled_by,label\na,x,ff,low,2,Bo,pass\n"
    parts = ("label", "case_hash", "stratum", "weight")
    assert labels_in(saved("labels.csv", text), *parts) == [("pass", "ff", "low", "2")]


def test_files_without_ids_are_joined_by_their_text():
    labels = saved("l.csv", "question,answer,label\nWhy?,So.,pass\nWhy?,No.,fail\nHow?,So.,pass\n")
    verdicts = saved("v.csv", "input,output,verdict\nHow?,So.,1\nWhy?,No.,0\n Why? ,So.,1\n")
    assert agree(labels, verdicts).kappa.value == 1
    with pytest.raises(InputError, match="rows 2 and 3: two cases have the input 'Why"):
        agree(labels, saved("v.csv", "input,verdict\nHow?,1\nWhy?,0\n"))


def test_files_with_neither_ids_nor_text_are_never_joined_by_position():
    with pytest.raises(InputError, match="never by position"):
        agree(saved("l.csv", "label\n1\n0\n"), saved("v.csv", "verdict\n1\n0\n"))


def test_a_side_by_side_sheet_shows_the_text_of_a_disagreement():
    result = agree(saved("s.csv", "question,human,judge\nWhy?,1,0\nHow?,0,0\n"))
    assert [found.case.input for found in result.disagreements] == ["Why?"]


@pytest.mark.parametrize("judge", ["result", "score", "passed", "prediction", "gpt4", "output"])
@pytest.mark.parametrize("copy", ["pass", "fail"], ids=["exact", "stale"])
def test_labels_left_in_the_verdicts_file_are_not_taken_for_verdicts(judge, copy):
    labels = saved("l.csv", "id,label\na,pass\nb,fail\nc,pass\n")
    verdicts = saved("v.csv", f"id,label,{judge}\na,pass,pass\nb,fail,pass\nc,{copy},pass\n")
    assert [one["kappa"]["value"] for one in followed(labels, verdicts)] == [0]


@pytest.mark.parametrize("header", ["human,human_checked", "human_label,human_reviewed"])
def test_a_column_of_bookkeeping_is_not_an_annotator(header):
    sheet = saved("s.csv", f"id,{header},judge\na,yes,yes,yes\nb,no,yes,no\n")
    assert agree(sheet).kappa.value == 1


@pytest.mark.parametrize("stray", [44, 99, -1])
def test_a_stray_number_does_not_widen_the_scale(stray):
    labels = [1, 2, 3, 4, 5] * 4 + [stray]
    with pytest.raises(InputError, match=f"row 21: unknown label '{stray}'"):
        agree(labels, labels)
    assert agree(labels, labels, scale="-1-99").kappa.value == 1


def test_plus_and_minus_are_labels():
    assert agree(list("++--"), list("+---")).kappa.value == 0.5


def test_a_threshold_is_applied_or_refused():
    sheet = saved("s.csv", "id,human,judge,score\na,pass,pass,0.9\nb,fail,pass,0.6\n")
    assert [agree(sheet, threshold=cut).kappa.value for cut in (None, 0.7)] == [0, 1]
    with pytest.raises(InputError, match="threshold"):
        agree([1, 3, 5], [1, 3, 5], threshold=4)


def test_a_threshold_makes_no_pass_of_a_missing_verdict_or_a_score_off_its_scale():
    rows = "a,pass,pass,0.9\nb,fail,fail,0.1\nc,pass,,0.8\nd,pass,fail,99\n"
    result = agree(saved("s.csv", f"id,human,judge,score\n{rows}"), threshold=0.5)
    assert (result.unanswered, result.error_kinds) == (2, {"empty": 1, "off_scale": 1})


def test_plus_is_good_unless_minus_is_named():
    sides = list("++--"), list("+---")
    best = [agree(*sides, pass_label=good).scale.levels[1] for good in (None, "good", "-")]
    assert best == ["+", "+", "-"]
    with pytest.raises(InputError, match="pass_label"):
        agree(*sides, pass_label="spam")

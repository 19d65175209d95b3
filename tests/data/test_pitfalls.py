"""Faults that other tools have had with files."""

import csv
from html.parser import HTMLParser

import pytest

from calibrate import Case, Dataset, InputError, agree, calibrate_judge
from calibrate.render import markdown
from tests.support.commands import command
from tests.support.sheets import labels_in, saved

WRITTEN = ["jsonl", "json", "csv", "tsv"]


def reloaded(case, suffix):
    Dataset([case]).save(f"saved.{suffix}")
    return Dataset.load(f"saved.{suffix}")[0]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_cells_that_look_like_nothing_or_a_number_stay_text(suffix):
    cells = ["None", "N/A", "0042", "nan", "1e3"]
    path = saved(f"cases.{suffix}", [["id", "input", "label"], *([c, c, "pass"] for c in cells)])
    assert [(case.id, case.input) for case in Dataset.load(path)] == [(c, c) for c in cells]
    assert labels_in(path, "case") == [(cell,) for cell in cells]


def test_ids_and_labels_are_the_same_however_they_are_typed():
    labels = saved("l.jsonl", [{"id": 17 + at, "label": int(at < 4)} for at in range(6)])
    verdicts = saved("v.csv", "id,verdict\n17,1\n18,1.0\n19,TRUE\n20,Pass \n21,0.0\n22, no\n")
    result = agree(labels, verdicts)
    assert (result.cases, result.errors, result.unanswered, result.kappa.value) == (6, 0, 0, 1)


@pytest.mark.parametrize("suffix", WRITTEN)
def test_a_markdown_table_stays_one_passage(suffix):
    table = "| Plan | Price |\n|---|---|\n| Pro | $9 |"
    assert reloaded(Case(input="Price?", context=[table]), suffix).context == [table]
    assert Dataset.load(saved("c.csv", [["input", "context"], ["?", table]]))[0].context == [table]


@pytest.mark.parametrize("suffix", WRITTEN)
def test_false_in_metadata_stays_false(suffix):
    metadata = reloaded(Case(input="?", metadata={"checked": False}), suffix).metadata
    assert list(metadata) == ["checked"]
    assert metadata["checked"] is False


def test_a_row_with_an_annotator_but_no_answer_is_counted_as_missing():
    labels = saved("l.csv", "id,annotator,label\na,Ann,pass\nb,Ann,fail\nc,Ann,\n")
    outcome = command("agree", labels, saved("v.csv", "id,verdict\na,1\nb,0\nc,0\n"), "--json")
    (judge,) = outcome.json["judges"]
    assert (judge["cases"], judge["kappa"]["value"]) == (2, 1)
    assert "1 empty label" in " ".join(judge["notes"])


def test_two_different_labels_from_one_annotator_name_both_rows():
    text = "id,annotator,label\na,Ann,pass\nb,Ann,fail\na,ann,{}\n"
    with pytest.raises(InputError, match=r"l\.csv, rows 2 and 4: Ann rates case 'a' twice"):
        labels_in(saved("l.csv", text.format("fail")))
    result = agree(saved("l.csv", text.format("Pass")), {"a": "pass", "b": "fail"})
    assert "first in row 4. Each counts once" in " ".join(result.notes)


def test_labels_that_match_no_case_are_counted_and_none_matching_is_an_error():
    cases = [Case(id=name, input=name) for name in "ab"]
    labels = saved("l.csv", "id,label\na,pass\nb,fail\nlost,pass\n")
    result = calibrate_judge(lambda case: case.id == "a", cases, labels, repeats=1)
    assert "No case matches 1 labelled id: 'lost'" in repr(result)
    assert "'lost'" in repr(agree(labels, {"a": 1, "b": 0, "lost": 1}, cases=cases))
    strangers = saved("l.csv", "id,label\nx,pass\ny,fail\n")
    with pytest.raises(InputError, match="share no id"):
        calibrate_judge(lambda case: True, cases, strangers)
    with pytest.raises(InputError, match="share no case id"):
        agree(strangers, {"a": 1, "b": 0})


def test_a_cases_text_stays_text_everywhere(tmp_path):
    text = "=1+1 <script>go()</script> [bold] a|b"
    cases = [Case(id="a", input=text), Case(id="b", input="plain")]
    Dataset(cases).save("cases.csv")
    with (tmp_path / "cases.csv").open(encoding="utf-8-sig") as file:
        assert next(csv.DictReader(file))["input"] == f"'{text}"
    result = agree({"a": 1, "b": 0}, {"a": 0, "b": 0}, cases="cases.csv")
    assert text in repr(result)
    shown, parser = [], HTMLParser()
    parser.handle_data = shown.append
    parser.feed(result._repr_html_())
    assert any(text in part for part in shown)
    assert "<script>" not in markdown.escaped(text)
    assert "a|b" not in markdown.escaped(text)

import csv
from pathlib import Path

import pytest
from openpyxl import load_workbook

from tests.support.commands import command
from tests.support.labelling import CASES, FILES, LABELS, write_cases, written


def label(*flags, annotator="ana"):
    return command("label", "--annotator", annotator, *FILES, *flags)


def fill(answer):
    """Answer each row of the workbook, as a person would in a spreadsheet."""
    book = load_workbook("out.xlsx")
    header, *rows = book["Labels"].iter_rows()
    names = [cell.value for cell in header]
    for row in rows:
        row[names.index("label")].value = answer(
            {name: cell.value for name, cell in zip(names, row, strict=True)}
        )
    book.save("out.xlsx")


def test_pairs_go_out_shuffled_and_come_back_right_whoever_fills_them_in():
    write_cases(20, alternative_output="the other")
    label("--export", "out.xlsx")
    given = []
    fill(
        lambda r: (
            given.append("First " if r["First answer"] == "the other" else "second") or given[-1]
        )
    )
    assert len(set(given)) == 2
    assert "Saved 20 labels" in label("--import", "out.xlsx", annotator="bo").out
    assert {(row["annotator"], row["label"]) for row in written()} == {("bo", "b")}


def test_a_sheet_is_blind_and_holds_no_formula():
    write_cases(2, input="=1+1", metadata={"verdict": "SECRET"})
    LABELS.write_text("case_id,annotator,label,note\nc0,SECRET,pass,SECRET\n")
    label("--export", "out.xlsx")
    label("--export", "out.csv")
    cells = [cell for sheet in load_workbook("out.xlsx") for row in sheet for cell in row]
    assert [cell.data_type for cell in cells if cell.value == "=1+1"] == ["s", "s"]
    assert not any(cell.value in ("SECRET", "c0") for cell in cells)
    with Path("out.csv").open(encoding="utf-8-sig") as sheet:
        assert [row["Input"] for row in csv.DictReader(sheet)] == ["'=1+1"] * 2
    assert "SECRET" not in Path("out.csv").read_text("utf-8")


def test_blank_changed_and_stale_rows_are_counted():
    write_cases(4)
    label("--export", "out.xlsx")
    fill(lambda row: None if row["Answer"] == "answer 0" else True)
    LABELS.write_text("case_id,annotator,label\nc1,ana,fail\nc2,ana,pass\n")
    CASES.write_text(CASES.read_text().replace("answer 3", "answer three"))
    out = label("--import", "out.xlsx").out
    for said in ("Saved 2 labels", "changed 1 earlier", "1 row had no label", "Left out 1 row"):
        assert said in out
    assert sorted((r["case_id"], r["label"]) for r in written()) == [("c1", "pass"), ("c2", "pass")]


def test_one_bad_answer_saves_nothing_and_a_filled_sheet_is_never_overwritten():
    write_cases(3)
    label("--export", "out.xlsx")
    fill(lambda row: "maybe" if row["Answer"] == "answer 1" else "pass")
    assert "unknown label 'maybe'" in label("--import", "out.xlsx").err
    assert not LABELS.exists()
    assert "exists" in label("--export", "out.xlsx").err


@pytest.mark.parametrize("flags", [["--queue", "queue.csv"], ["--criterion", "tone"]])
def test_a_sheet_cannot_come_back_without_its_weights_or_criterion(flags):
    write_cases(2)
    Path("queue.csv").write_text("case_id,stratum,weight\nc0,pass,0.5\n")
    label("--export", "out.xlsx", *flags)
    fill(lambda row: "pass")
    assert label("--import", "out.xlsx").code == 2
    assert label("--import", "out.xlsx", *flags).code == 0

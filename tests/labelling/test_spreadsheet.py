import csv
import subprocess
from pathlib import Path

import pytest
from openpyxl import load_workbook

from calibrate.data.cells import unguard
from tests.support.browser import installed
from tests.support.commands import command
from tests.support.labelling import CASES, FILES, LABELS, write_cases, written


def label(*flags, annotator="ana"):
    return command("label", "--annotator", annotator, *FILES, *flags)


def fill(answer, column="label"):
    """Answer each row of the workbook, as a person would in a spreadsheet."""
    book = load_workbook("out.xlsx")
    header, *rows = book["Labels"].iter_rows()
    names = [cell.value for cell in header]
    for row in rows:
        cell = row[names.index(column)]
        cell.value = answer({name: cell.value for name, cell in zip(names, row, strict=True)})
        if isinstance(cell.value, str):
            cell.data_type = "s"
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


def test_a_sheet_carries_its_scale_criterion_and_queue():
    write_cases(4)
    Path("queue.csv").write_text("case_id,stratum,weight\nc0,SECRET,0.5\nc1,x,2\nc2,x,2\n")
    label("--export", "out.xlsx", "--scale", "0-10", "--criterion", "tone", "--queue", "queue.csv")
    cells = [cell.value for row in load_workbook("out.xlsx")["Labels"] for cell in row]
    assert "SECRET" not in str(cells)
    fill(lambda row: int(row["Answer"] != "answer 1"))
    assert "on the scale 0 to 10" in label("--import", "out.xlsx", "--scale", "binary").err
    assert "exported for 'tone'" in label("--import", "out.xlsx", "--criterion", "facts").err
    Path("queue.csv").rename("moved.csv")
    assert "Name it with --queue" in label("--import", "out.xlsx").err
    assert not LABELS.exists()
    Path("moved.csv").rename("queue.csv")
    assert label("--import", "out.xlsx").code == 0
    assert [(r["label"], r["criterion"], r["scale"], r["weight"]) for r in written()] == [
        (said, "tone", "0 to 10", weight)
        for said, weight in zip("101", ["0.5", "2", "2"], strict=True)
    ]


def test_a_sheet_with_no_task_column_needs_its_flags_again():
    write_cases(2)
    label("--export", "out.xlsx", "--criterion", "tone")
    fill(lambda row: "pass")
    book = load_workbook("out.xlsx")
    book["Labels"].delete_cols(book["Labels"].max_column)
    book.save("out.xlsx")
    assert label("--import", "out.xlsx").code == 2
    assert label("--import", "out.xlsx", "--criterion", "tone").code == 0


def test_an_empty_cell_erases_nothing_and_a_note_alone_is_kept():
    write_cases(3)
    label("--export", "out.xlsx")
    fill(lambda row: "pass" if row["Answer"] == "answer 0" else None)
    fill(lambda row: None if row["Answer"] == "answer 0" else "ask legal", "note")
    LABELS.write_text("case_id,annotator,label,note\nc0,ana,fail,saved\nc1,ana,fail,\n")
    assert "Kept 2 notes" in label("--import", "out.xlsx").out
    assert sorted((r["case_id"], r["label"], r["note"]) for r in written()) == [
        ("c0", "pass", "saved"),
        ("c1", "fail", "ask legal"),
        ("c2", "", "ask legal"),
    ]


def test_a_half_point_is_refused_on_a_scale_of_whole_numbers():
    write_cases(1)
    label("--export", "out.xlsx", "--scale", "1-5")
    fill(lambda row: 4.5)
    assert "unknown label '4.5'" in label("--import", "out.xlsx").err


@pytest.mark.heavy
def test_a_workbook_comes_back_whole_from_libreoffice():
    office, notes = installed("soffice"), ["=1+1", "返品 🙂", "two\nlines", "007", "1/2", "يومًا"]
    write_cases(len(notes), context="=SUM(1,2)\n  indented")
    flags = ["--criterion", "tone", "--scale", "0-10", "--criterion", "ok", "--scale", "binary"]
    label("--export", "out.xlsx", *flags)
    fill(lambda row: int(row["Answer"][-1]) * 2, "label: tone")
    fill(lambda row: "fail", "label: ok")
    fill(lambda row: notes[int(row["Answer"][-1])], "note")
    profile = f"-env:UserInstallation={Path('profile').resolve().as_uri()}"
    saving = [office, profile, "--headless", "--convert-to", "xlsx", "--outdir", "saved"]
    subprocess.run([*saving, "out.xlsx"], check=True, capture_output=True, timeout=120)
    before, after = (load_workbook(path)["Labels"] for path in ("out.xlsx", "saved/out.xlsx"))
    assert list(after.values) == list(before.values)
    assert len(after.data_validations.dataValidation) == 2
    assert "Saved 12 labels" in label("--import", "saved/out.xlsx").out
    assert {(r["case_id"], r["criterion"], r["label"], unguard(r["note"])) for r in written()} == {
        (f"c{n}", criterion, said, note)
        for n, note in enumerate(notes)
        for criterion, said in (("tone", str(n * 2)), ("ok", "fail"))
    }

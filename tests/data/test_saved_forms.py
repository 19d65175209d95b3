"""However a table is saved, it reads as the rows that went in."""

import csv
import io
import json
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from calibrate import InputError, agree
from calibrate.data import files
from calibrate.data.cases import read_cases
from tests.support.commands import command
from tests.support.sheets import labels_in, saved, workbook

NOTES = st.text(st.sampled_from("ab ,;|\t\"'\né合😀="), max_size=30)
ROWS = st.lists(
    st.tuples(
        st.sampled_from(["Zoë", "Иван", "佐藤", "gold", "O'Neil, J."]),
        st.sampled_from(["1", "4,5", "4.5", "pass", "error", ""]),
        NOTES,
    ),
    min_size=1,
    max_size=8,
)
HEADERS = [
    ("case_id", "annotator", "label", "notes"),
    ("Case ID", "Rater", "Rating", "Comment"),
    ("ID", "LABELED BY", "Human Label", "Notes"),
]


@settings(max_examples=150)
@given(
    rows=ROWS,
    header=st.sampled_from(HEADERS),
    order=st.permutations(range(4)),
    delimiter=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    newline=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    title=st.sampled_from([[], [["Labels"], []], [["Round 2; final, checked"]], [["Judge", "v2"]]]),
    gap=st.sampled_from([[], [[]], [["", "", "", ""]]]),
    pad=st.sampled_from(["", " ", "\xa0"]),
)
def test_any_dialect_reads_the_same(
    tmp_path_factory, rows, header, order, delimiter, encoding, newline, quoting, title, gap, pad
):
    rows = [(f"00{at}", *row) for at, row in enumerate(rows)]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=newline, quoting=quoting)
    writer.writerows(title)
    for row in [header, *rows]:
        writer.writerows([[f"{pad}{row[at]}{pad}" for at in order], *gap])
    path = saved(tmp_path_factory.getbasetemp() / "labels.csv", text.getvalue(), encoding)
    assert labels_in(path) == [row[:3] for row in rows]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("François Müller", "cp1252"),
        ("佐藤さくら", "cp932"),
        ("Zoë", "utf-16-le"),
        ("naïve €5", "utf-8"),
        ("a\u200bb", "utf-8-sig"),
        ("charset=windows-1252 é", "utf-8"),
    ],
)
def test_usual_encodings_need_no_flag(name, encoding):
    path = saved("labels.csv", f"id,annotator,label\nc1,{name},pass\n", encoding)
    assert labels_in(path) == [("c1", name, "pass")]


def test_any_other_encoding_is_named():
    path = saved("labels.csv", "id,label\nc1,合格\n", "gb18030")
    assert labels_in(path, "label", encoding="gb18030") == [("合格",)]
    with pytest.raises(InputError, match="cannot be read as utf-8"):
        labels_in(path, encoding="utf-8")
    with pytest.raises(InputError, match="unknown encoding 'klingon'"):
        labels_in(path, encoding="klingon")


RECORDS = [{"id": "a", "label": "pass"}, {"id": "b", "label": "fail"}]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(RECORDS),
        json.dumps({"version": 2, "labels": RECORDS}, indent=2),
        "\r\n\r\n".join(map(json.dumps, RECORDS)),
        "\n".join(json.dumps(record, indent=2) for record in RECORDS),
        '{"a": "pass", "b": "fail"}',
        '{"a": {"label": "pass"}, "b": {"label": "fail"}}',
        '{"id": {"0": "a", "1": "b"}, "label": {"0": "pass", "1": "fail"}}',
        '[{"id": "a", "metadata": {"label": "pass"}}, {"id": "b", "metadata": {"label": "fail"}}]',
        '[{"id": "a", "human": {"label": "pass"}}, {"id": "b", "human": {"label": "fail"}}]',
    ],
)
def test_every_shape_of_json(text):
    assert labels_in(saved("labels.json", text), "case", "label") == [("a", "pass"), ("b", "fail")]


def test_a_key_that_first_appears_late_stays_in_its_row():
    records = [{"id": at, "label": 1} for at in range(1200)]
    records[700]["annotator"] = "Bo"
    read = labels_in(saved("labels.jsonl", records))
    assert [row for row in read if row[1] != "human"] == [("700", "Bo", "1")]


def test_a_workbook_with_a_cover_sheet_and_merged_cells():
    rows = [["Round 2"], [], ["Annotator", "ID", "Label"], ["Ann", 17, True], [None, 18.0, 0]]
    book = workbook({"Read me": [["Label each row."]], "Labels": rows})
    book["Labels"].merge_cells("A4:A5")
    book.save("labels.xlsx")
    assert labels_in("labels.xlsx") == [("17", "Ann", "True"), ("18", "Ann", "0")]


def test_one_of_several_sheets_is_named_after_the_file():
    people, judge = [["id", "label"], [1, 1], [2, 0]], [["id", "verdict"], [1, 0], [2, 1]]
    workbook({"People": people, "The judge": judge}).save("both.xlsx")
    with pytest.raises(InputError, match=r"both\.xlsx#People"):
        labels_in("both.xlsx")
    assert agree("both.xlsx#People", "both.xlsx#The judge").kappa.value == -1


def test_a_last_row_of_totals_is_left_out_and_said():
    result = agree(saved("s.csv", "id,human,judge\n1,1,1\n2,0,0\nTotal,1,1\n"))
    assert result.cases == 2
    assert "row 4" in " ".join(result.notes)


def test_a_header_in_another_language_is_not_lost_to_a_row_of_data():
    path = saved("labels.csv", "Nr;Urteil;Bemerkung\n1;ja;\n2;nein;error\n")
    assert labels_in(path, "case", "label", id="Nr", label="Urteil") == [("1", "ja"), ("2", "nein")]


def test_frames():
    import pandas

    frame = pandas.DataFrame({"id": [1, 2], "label": [1.0, None]}).set_index("id")
    assert labels_in(frame, "case", "label") == [("1", "1"), ("2", "")]
    with pytest.raises(InputError, match="two columns are named 'label'"):
        labels_in(pandas.DataFrame([[1, 1, 0]], columns=["id", "label", "label"]))


def test_a_cell_of_a_megabyte_is_ordinary():
    text = "word " * 200_000 + "end"
    assert read_cases(saved("cases.csv", [["id", "input"], [1, text]])).cases[0].input == text


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "id,human,judge\n", "has no rows"),
        ("a.csv", "id,human,judge\n1,1,1\n2,4,5,3\n", "row 3: 4 cells under a header of 3"),
        ("a.csv", 'id,human,judge\n1,"1,1\n2,0,0\n', "Check the quotes"),
        ("a.csv", "id,human,Human,judge\n1,1,0,1\n", "two columns are named"),
        ("a.csv", "id,human,judge\n1,1,1\n,0,0\n", "row 3, column 'id'"),
        ("a.csv", "id,human,judge\n1,pass,1\n2,fail,0\n3,fial,0\n", "row 4, column 'human'"),
        ("a.csv", "\0\1\2\0" * 50, "a.csv"),
        ("a.csv", ",".join(f"c{at}" for at in range(2001)), "limit of 2,000 columns"),
        ("a.jsonl", '{"id": 1}\n\n{"id": 2\n', "line 3"),
        ("a.jsonl", '{"id": 1, "human": 1, "human": 0}', "duplicate key"),
        ("a.jsonl", '{"id": 1}\n[1]\n', "row 2: expected an object"),
        ("a.json", "[" * 5000, "limit of 200 levels"),
        ("a.xlsx", "id,label", "cannot be read as a workbook"),
        ("a.parquet", "PAR1", "Save it as CSV"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_input_gets_one_clear_error(name, text, said):
    outcome = command("agree", saved(name, text))
    assert (outcome.code, outcome.out) == (2, "")
    assert said in outcome.err


def test_limits_on_a_file_a_cell_and_a_workbook(monkeypatch):
    with pytest.raises(InputError, match="16 million"):
        labels_in(saved("cell.csv", "id,label\n1," + "x" * (2**24 + 1)))
    book = workbook({"Sheet": [["id", "label"], [1, 1]]})
    book["Sheet"]["XFD1048576"] = "stray"
    book.save("far.xlsx")
    with pytest.raises(InputError, match="column XFD and row 1,048,576"):
        labels_in("far.xlsx")
    with zipfile.ZipFile("packed.xlsx", "w") as archive:
        archive.writestr("xl/sharedStrings.xml", "")
        archive.filelist[0].file_size = 2**30 + 1
    with pytest.raises(InputError, match="unpacks to more than"):
        labels_in("packed.xlsx")
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 100)
    with pytest.raises(InputError, match="larger than the limit"):
        labels_in("cell.csv")

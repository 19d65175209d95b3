import csv
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from calibrate import InputError, agree, metrics
from calibrate.labelling.session import LabellingSession
from calibrate.labelling.task import Setup, Task
from calibrate.metrics.criteria import CriteriaMetric
from calibrate.metrics.prompts import annotator_question
from calibrate.project.config import Project
from tests.support.browser import HOSTILE
from tests.support.commands import command
from tests.support.labelling import CASES, LABELS, sit, write_cases, written


def test_a_sitting_resumes_and_a_changed_case_comes_back():
    cases = write_cases(5)
    desk = sit("ana")
    first = desk.waiting[0]
    for _ in range(3):
        desk.answer("pass", "")
    assert (sit("Ana").done, sit("bo").done) == (3, 0)
    for case in cases:
        case["actual_output"] += "!" * (case["id"] == first.id)
    CASES.write_text("\n".join(map(json.dumps, cases)))
    desk = sit("ana")
    assert (desk.done, desk.waiting[0].id) == (2, first.id)
    desk.answer("fail", "")
    assert [row["label"] for row in written() if row["case_id"] == first.id] == ["fail"]


def test_undo_restores_the_file_and_the_case():
    write_cases(3)
    desk = sit("ana")
    desk.answer("pass", "")
    before, second = LABELS.read_bytes(), desk.waiting[0]
    desk.answer("fail", "")
    desk.answer(None, "")
    desk.return_to_skipped()
    desk.undo()
    desk.undo()
    assert LABELS.read_bytes() == before
    assert (desk.waiting[0], len(desk.waiting), desk.done) == (second, 2, 1)


def test_a_note_on_a_skipped_case_is_kept_and_is_no_label():
    write_cases(2)
    sit("ana").answer(None, "ask legal")
    desk = sit("ana")
    assert (desk.done, desk.shown(desk.waiting[0])["note"]) == (0, "ask legal")


def test_people_labelling_at_once_lose_nothing():
    write_cases(15)

    def work(desk):
        while desk.waiting:
            desk.answer("pass", desk.annotator)
            if len(desk.waiting) == 7:
                desk.undo()
                desk.answer("fail", desk.annotator)

    with ThreadPoolExecutor() as pool:
        list(pool.map(work, [sit(name) for name in ("ana", "bo", "cy")]))
    rows = written()
    assert len({(row["case_id"], row["annotator"]) for row in rows}) == len(rows) == 45
    assert sum(row["label"] == "fail" for row in rows) == 3


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_a_file_keeps_its_form_and_its_words(encoding):
    write_cases(3)
    lines = [
        "Qualité des réponses",
        "Case ID;Rater;Rating;Team",
        'c0;Zoé;Yes;"a;b"',
        "c1;Zoé;No;équipe",
    ]
    LABELS.write_bytes("\r\n".join(lines).encode(encoding))
    desk = sit("ana")
    assert desk.choices == ["Yes", "No"]
    case = desk.waiting[0]
    desk.answer("No", "返品")
    assert LABELS.read_bytes().decode("utf-8-sig").split("\r\n") == [
        lines[0],
        f"{lines[1]};note;case_hash",
        f"{lines[2]};;",
        f"{lines[3]};;",
        f"{case.id};ana;No;;返品;{case.hash()}",
        "",
    ]


@pytest.mark.parametrize("note", [*HOSTILE, "a;b;c;d;e;f;g\n" * 9, "x\ty\tz|1|2\r3"])
def test_any_note_leaves_the_labels_readable_and_runs_no_formula(note):
    write_cases(2)
    desk = sit("=ana")
    answers = {}
    for choice in desk.choices:
        answers[desk.waiting[0].id] = choice
        desk.answer(choice, note)
    assert agree(LABELS, answers).kappa.value == 1
    assert sit("=ana").done == 2
    assert not any(cell.startswith("=") for row in written() for cell in row.values())


def test_pairs_come_both_ways_round_and_a_is_always_the_actual_output():
    write_cases(40, alternative_output="the other")
    desk, firsts = sit("ana"), []
    while desk.waiting:
        shown = {part["title"]: part["texts"] for part in desk.shown(desk.waiting[0])["parts"]}
        firsts.append(shown["First answer"] == ["the other"])
        desk.answer("first" if firsts[-1] else "second", "")
    assert 10 < sum(firsts) < 30
    assert {row["label"] for row in written()} == {"b"}


def test_a_queue_limits_the_cases_and_its_weights_reach_the_labels():
    write_cases(6)
    LABELS.write_text("case_id,annotator,label\nc1,ana,pass\n")
    Path("queue.csv").write_text("case_id;stratum;weight\nc1;pass;0.75\nc4;fail;0.25\n")
    desk = sit("ana", queue=Path("queue.csv"))
    assert desk.total == 2
    desk.answer("fail", "")
    assert [(r["case_id"], r["label"], r["stratum"], r["weight"]) for r in written()] == [
        ("c1", "pass", "pass", "0.75"),
        ("c4", "fail", "fail", "0.25"),
    ]


def test_settling_shows_only_disputes_and_has_the_last_word():
    write_cases(3)
    rows = ["c0,ana,pass", "c0,bo,yes", "c1,ana,pass", "c1,bo,fail", "c2,ana,fail"]
    LABELS.write_text("\n".join(["case_id,annotator,label", *rows]))
    desk = sit("cy", settle=True)
    opinions = desk.shown(desk.waiting[0])["opinions"]
    assert [(one["name"], one["label"]) for one in opinions] == [("ana", "pass"), ("bo", "fail")]
    desk.answer("fail", "")
    assert (desk.total, written()[-1]["settled_by"]) == (1, "cy")
    assert not sit("dee", settle=True).waiting
    assert agree(LABELS, {"c0": "pass", "c1": "fail", "c2": "fail"}).kappa.value == 1


def test_another_criterion_is_left_alone():
    write_cases(1)
    LABELS.write_text("case_id,annotator,criterion,label\nc0,ana,tone,4\nc0,ana,facts,\n")
    desk = LabellingSession(Task.open(Setup(cases=CASES, labels=LABELS, criterion="Facts")), "ana")
    desk.answer("pass", "")
    assert [(r["criterion"], r["label"]) for r in written()] == [("tone", "4"), ("facts", "pass")]


def test_a_file_broken_meanwhile_is_not_overwritten():
    write_cases(2)
    desk = sit("ana")
    broken = "case_id,annotator,label\nc0,bo,pass\nc0,bo,fail\n"
    LABELS.write_text(broken)
    for _ in range(2):
        with pytest.raises(InputError, match="twice"):
            desk.answer("pass", "")
    assert (LABELS.read_text(), desk.done) == (broken, 0)


@pytest.mark.parametrize(
    ("labels", "flags", "message"),
    [
        ("id,human_1,human_2\nc0,pass,fail\n", [], "a column for each rater"),
        ("id,criterion,label\nc0,x,pass\nc0,y,fail\n", [], "--criterion"),
        ("id,label\nc0,pass\n", ["--criterion", "tone"], "names no criterion"),
        ("id,label\nc0,7\n", ["--scale", "1-5"], "unknown label '7'"),
        ("", ["--scale", "pairwise"], "alternative_output"),
        ("", ["--labels", "labels.xlsx"], ".csv or .tsv"),
        ("", ["--annotator", " "], "takes a name"),
    ],
)
def test_what_cannot_be_labelled_is_refused_before_anyone_starts(labels, flags, message):
    write_cases(1)
    LABELS.write_text(labels)
    done = command("label", "--annotator", "ana", "--cases", CASES, "--labels", LABELS, *flags)
    assert done.code == 2
    assert message in done.err
    assert LABELS.read_text() == labels


def test_a_new_project_gives_its_criteria_as_the_guide():
    from openpyxl import load_workbook

    command("init")
    assert command("label", "--annotator", "ana", "--export", "ana.xlsx").code == 0
    assert "supported by the context" in load_workbook("ana.xlsx")["Guide"]["A1"].value
    command("label", "--annotator", "ana", "--export", "ana.csv")
    with Path("ana.csv").open(encoding="utf-8-sig") as sheet:
        assert {row["label"] for row in csv.DictReader(sheet)} == {""}


@pytest.mark.parametrize(
    ("table", "question"),
    [
        (
            'metric = "toxicity"',
            "1 unless the answer insults, threatens, harasses or mocks someone.",
        ),
        ('metric = "rubric"\ncriteria = "It is polite."', "It is polite."),
        ('metric = "calibrate.metrics:Bias"', ""),
    ],
)
def test_annotators_are_asked_the_judges_question(table, question):
    files = f'cases = "{CASES}"\nlabels = "{LABELS}"'
    Path("calibrate.toml").write_text(f'[judges.tone]\n{table}\nmodel = "openai:any"\n{files}\n')
    assert Setup.of(Project.load(None), None, None, None).question == question


def test_every_built_in_metric_has_a_question_or_criteria():
    for name in metrics.BUILT_IN.values():
        kind = getattr(metrics, name)
        assert annotator_question(kind) or issubclass(kind, CriteriaMetric), name

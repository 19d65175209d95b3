import csv
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from calibrate import InputError, agree, metrics
from calibrate.labelling.task import Setup, Task
from calibrate.metrics.criteria import CriteriaMetric
from calibrate.metrics.prompts import annotator_question
from calibrate.project.config import Project
from tests.support.browser import HOSTILE
from tests.support.commands import command
from tests.support.labelling import CASES, LABELS, sit, write_cases, written


def test_a_sitting_resumes_and_a_changed_case_comes_back():
    cases = write_cases(5)
    session = sit("ana")
    first = session.waiting[0]
    for _ in range(3):
        session.answer(["pass"], "")
    assert (sit("Ana").done, sit("bo").done) == (3, 0)
    for case in cases:
        case["actual_output"] += "!" * (case["id"] == first.id)
    CASES.write_text("\n".join(map(json.dumps, cases)))
    session = sit("ana")
    assert (session.done, session.waiting[0].id) == (2, first.id)
    session.answer(["fail"], "")
    assert [row["label"] for row in written() if row["case_id"] == first.id] == ["fail"]


def test_undo_restores_the_file_and_the_case():
    write_cases(3)
    session = sit("ana")
    session.answer(["pass"], "")
    before, second = LABELS.read_bytes(), session.waiting[0]
    session.answer(["fail"], "")
    session.answer(None, "")
    session.return_to_skipped()
    session.undo()
    session.undo()
    assert LABELS.read_bytes() == before
    assert (session.waiting[0], len(session.waiting), session.done) == (second, 2, 1)


def test_a_note_on_a_skipped_case_is_kept_and_is_no_label():
    write_cases(2)
    sit("ana").answer(None, "ask legal")
    session = sit("ana")
    assert (session.done, session.shown(session.waiting[0])["note"]) == (0, "ask legal")


def test_people_labelling_at_once_lose_nothing():
    write_cases(15)

    def work(session):
        while session.waiting:
            session.answer(["pass"], session.annotator)
            if len(session.waiting) == 7:
                session.undo()
                session.answer(["fail"], session.annotator)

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
    session = sit("ana")
    assert session.task.questions[0].choices == ["Yes", "No"]
    case = session.waiting[0]
    session.answer(["No"], "返品")
    assert LABELS.read_bytes().decode("utf-8-sig").split("\r\n") == [
        lines[0],
        f"{lines[1]};note;case_hash;scale",
        f"{lines[2]};;;",
        f"{lines[3]};;;",
        f"{case.id};ana;No;;返品;{case.hash()};binary",
        "",
    ]


@pytest.mark.parametrize("note", [*HOSTILE, "a;b;c;d;e;f;g\n" * 9, "x\ty\tz|1|2\r3"])
def test_any_note_leaves_the_labels_readable_and_runs_no_formula(note):
    write_cases(2)
    session = sit("=ana")
    answers = {}
    for choice in session.task.questions[0].choices:
        answers[session.waiting[0].id] = choice
        session.answer([choice], note)
    assert agree(LABELS, answers).kappa.value == 1
    assert sit("=ana").done == 2
    assert not any(cell.startswith("=") for row in written() for cell in row.values())


def test_pairs_come_both_ways_round_and_a_is_always_the_actual_output():
    write_cases(40, alternative_output="the other")
    session, firsts = sit("ana"), []
    while session.waiting:
        shown = {
            part["title"]: part["items"] for part in session.shown(session.waiting[0])["parts"]
        }
        firsts.append(shown["First answer"] == ["the other"])
        session.answer(["first" if firsts[-1] else "second"], "")
    assert 10 < sum(firsts) < 30
    assert {row["label"] for row in written()} == {"b"}


def test_a_queue_limits_the_cases_and_its_weights_reach_the_labels():
    write_cases(6)
    LABELS.write_text("case_id,annotator,label\nc1,ana,pass\n")
    Path("queue.csv").write_text("case_id;stratum;weight\nc1;pass;0.75\nc4;fail;0.25\n")
    session = sit("ana", queue=Path("queue.csv"))
    assert session.total == 2
    session.answer(["fail"], "")
    assert [(r["case_id"], r["label"], r["stratum"], r["weight"]) for r in written()] == [
        ("c1", "pass", "pass", "0.75"),
        ("c4", "fail", "fail", "0.25"),
    ]


def test_settling_shows_only_disputes_and_has_the_last_word():
    write_cases(3)
    rows = ["c0,ana,pass", "c0,bo,yes", "c1,ana,pass", "c1,bo,fail", "c2,ana,fail"]
    LABELS.write_text("\n".join(["case_id,annotator,label", *rows]))
    session = sit("cy", settle=True)
    opinions = session.shown(session.waiting[0])["opinions"]
    assert [(one["name"], one["label"]) for one in opinions] == [("ana", "pass"), ("bo", "fail")]
    session.answer(["fail"], "")
    assert (session.total, written()[-1]["settled_by"]) == (1, "cy")
    assert not sit("dee", settle=True).waiting
    assert agree(LABELS, {"c0": "pass", "c1": "fail", "c2": "fail"}).kappa.value == 1


def test_another_criterion_is_left_alone():
    write_cases(1)
    LABELS.write_text("case_id,annotator,criterion,label\nc0,ana,tone,4\nc0,ana,facts,\n")
    session = sit("ana", criteria=["Facts"])
    session.answer(["pass"], "")
    assert [(r["criterion"], r["label"]) for r in written()] == [("tone", "4"), ("facts", "pass")]


def test_a_file_broken_meanwhile_is_not_overwritten():
    write_cases(2)
    session = sit("ana")
    broken = "case_id,annotator,label\nc0,bo,pass\nc0,bo,fail\n"
    LABELS.write_text(broken)
    for _ in range(2):
        with pytest.raises(InputError, match="twice"):
            session.answer(["pass"], "")
    assert (LABELS.read_text(), session.done) == (broken, 0)


@pytest.mark.parametrize(
    ("labels", "flags", "message"),
    [
        ("id,human_1,human_2\nc0,pass,fail\n", [], "a column for each rater"),
        ("id,label,scale\nc0,1,0 to 10\n", ["--scale", "1-5"], "on the scale 0-10, not 1-5"),
        ("id,label,scale\nc0,1,0 to 10\n", ["--scale", "binary"], "on the scale 0-10"),
        ("id,label\nc0,pass\n", ["--scale", "1-5"], "unknown label 'pass'"),
        ("", ["--scale", "1-5", "--scale", "binary"], "one for each --criterion"),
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
    assert Setup.of(Project.load(None), None, None, None).asked[0].wording == question


def test_every_built_in_metric_has_a_question_or_criteria():
    for name in metrics.BUILT_IN.values():
        kind = getattr(metrics, name)
        names_its_own = issubclass(kind, CriteriaMetric) or "verdicts" in kind.__dataclass_fields__
        assert annotator_question(kind) or names_its_own, name


@pytest.mark.parametrize(
    ("scale", "first", "choices"),
    [
        (None, "tie", ["first", "second", "tie"]),
        ("0-10", "3", list(map(str, range(11)))),
        ("0-10", "1", list(map(str, range(11)))),
        ("-2-2", "0", ["-2", "-1", "0", "1", "2"]),
        ("spam,ham,other", "ham", ["spam", "ham", "other"]),
        ("low<mid<high", "mid", ["low", "mid", "high"]),
    ],
)
def test_the_scale_is_kept_with_the_labels(scale, first, choices):
    write_cases(3, alternative_output="the other")
    sit("ana", scales=[scale]).answer([first], "")
    assert sit("bo").task.questions[0].choices == choices


def test_two_people_cannot_begin_one_file_on_two_scales():
    write_cases(2)
    ana, bo = sit("ana", scales=["1-5"]), sit("bo", scales=["0-10"])
    ana.answer(["3"], "")
    with pytest.raises(InputError, match="now has labels on the scale 1-5"):
        bo.answer(["3"], "")
    assert len(written()) == 1


def test_those_who_share_the_work_never_get_one_case_even_from_a_queue():
    write_cases(9)
    Path("queue.csv").write_text("case_id,weight\n" + "".join(f"c{n},1\n" for n in range(9)))
    people = [sit(name, Path("queue.csv"), unlabelled=True) for name in ("ana", "bo", "cy")]
    for person in people:
        person.reserve()
    while working := [person for person in people if person.current]:
        for person in working:
            person.answer(["pass"], "")
    assert sorted(row["case_id"] for row in written()) == [f"c{n}" for n in range(9)]
    assert [(person.done, person.total) for person in people] == [(3, 3)] * 3


def test_several_criteria_keep_their_own_notes_and_only_the_disputed_is_settled():
    write_cases(1)
    rows = ["ana,tone,4,curt", "ana,facts,pass,checked", "bo,tone,4,", "bo,facts,fail,"]
    LABELS.write_text("\nc0,".join(["case_id,annotator,criterion,label,note", *rows]))
    session = sit("ana")
    session.revisit(*session.labelled("CURT"))
    session.answer(["5", "pass"], session.shown(session.current)["note"])
    assert [(r["label"], r["note"]) for r in written()[2:]] == [("5", "curt"), ("pass", "checked")]
    session.undo()
    session = sit("cy", settle=True)
    assert session.shown(session.current)["choices"] == ["4", None]
    session.answer(["4", "fail"], "")
    assert [(r["criterion"], r["label"]) for r in written()[4:]] == [("facts", "fail")]
    assert not sit("cy", settle=True).waiting


def test_a_skipped_cases_note_can_be_cleared():
    write_cases(1)
    sit("ana").answer(None, "ask legal")
    sit("ana").answer(None, "")
    assert [row["note"] for row in written()] == [""]


def test_a_judges_criteria_are_all_asked_each_on_its_scale():
    write_cases(1)
    Path("calibrate.toml").write_text(
        f'[judges.j]\nmetric = "prompt"\nmodel = "openai:any"\ncases = "{CASES}"\n'
        f'labels = "{LABELS}"\nmessages = [{{ role = "user", content = "{{{{ input }}}}" }}]\n'
        'verdicts = { correct = "correct", concise = { path = "short", scale = "1-5" } }\n'
    )
    task = Task.open(Setup.of(Project.load(None), None, None, None))
    assert [(one.criterion, str(one.scale)) for one in task.questions] == [
        ("correct", "binary"),
        ("concise", "1-5"),
    ]


def test_a_run_reads_the_kept_scale_and_refuses_a_mix():
    write_cases(3)
    session = sit("ana", scales=["0-10"])
    for choice in "101":
        session.answer([choice], "")
    verdicts = {row["case_id"]: int(row["label"]) for row in written()}
    assert str(agree(LABELS, verdicts).scale) == "0-10"
    LABELS.write_text(LABELS.read_text().replace("0 to 10", "1 to 5", 1))
    with pytest.raises(InputError, match="several scales"):
        agree(LABELS, verdicts)


def test_a_note_on_a_pair_says_which_answer_came_first():
    LABELS.write_text("id,label,note,order_shown\nc0,b,The first is shorter.,ba\nc1,a,,ab\n")
    (wrong,) = agree(LABELS, {"c0": "a", "c1": "a"}).disagreements
    assert [*wrong.notes.values()] == ["The first is shorter. (Answer b was shown first.)"]


def test_a_chat_log_with_no_ids_is_labelled_and_a_label_never_moves_to_another_answer():
    def log(*answers):
        talks = (
            [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": a}]
            for a in answers
        )
        CASES.write_text("".join(json.dumps({"messages": talk}) + "\n" for talk in talks))

    log("Hello!", "Go away.")
    session = sit("ana")
    for _ in range(2):
        session.answer(["pass" if session.waiting[0].actual_output == "Hello!" else "fail"], "")
    assert sit("ana").done == 2
    log("Go away.", "Hello!")
    assert sit("ana").done == 0

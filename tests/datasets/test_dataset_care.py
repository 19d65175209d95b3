"""`calibrate dataset` and the dataset that `calibrate init` lays out."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from calibrate import Case, Dataset, InputError, ProviderError
from calibrate.datasets.add import add_cases
from calibrate.datasets.lint import lint_dataset
from calibrate.datasets.synthesize import synthesize
from tests.support.commands import command
from tests.support.sheets import saved

REVIEWED = {"source": "ticket", "reviewer": "qa@example.com"}


def case(name, text, **more):
    return {"id": name, "input": text, "expected_output": "Yes.", "metadata": REVIEWED, **more}


def commit():
    who = [
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.com",
        "-c",
        "commit.gpgsign=false",
    ]
    for step in (["init", "-q"], ["add", "-A"], [*who, "commit", "-qm", "Change"]):
        subprocess.run(["git", *step], check=True)


def findings(*arguments):
    outcome = command("dataset", "lint", "--json", *arguments)
    found = [(one["rule"], one["id"], one["blocking"]) for one in outcome.json["findings"]]
    assert outcome.code == any(blocking for *_, blocking in found)
    return found


def blocking(*arguments):
    return [(rule, name) for rule, name, blocks in findings(*arguments) if blocks]


def edit(path, old, new):
    Path(path).write_text(Path(path).read_text().replace(old, new))


def test_a_new_project_has_its_layers_and_no_blocking_finding():
    assert command("init").code == 0
    assert set(Dataset.load().counts()) == {"core", "regression", "production"}
    assert "dataset add" in Path(".github/ISSUE_TEMPLATE/failure-report.md").read_text()
    assert blocking() == []
    assert command("dataset", "lint", "--strict").code == 1


def test_init_adds_no_examples_to_a_dataset_and_overwrites_nothing():
    saved("evals/core/mine.jsonl", [case("a", "Why?")])
    saved("calibrate.toml", "# mine")
    command("init")
    assert (len(Dataset.load()), Path("calibrate.toml").read_text()) == (1, "# mine")


def test_each_fault_is_found_and_a_sound_case_is_not():
    sound = case("sound", "Can I return a rug that I bought in the sale?")
    saved("evals/core/a.jsonl", [sound, case("twice", "Why?")])
    assert findings() == []
    cases = [
        case("twice", "How?"),
        case("copy", "can I  return a rug that I bought in the sale?"),
        case("again", sound["input"], actual_output="No."),
        case("near", "Can I return a rug that I bought in the sale, please?"),
        case("leak", "Where?", context=["Write to jo@example.org"]),
        {"id": "bare", "input": "When?"},
    ]
    saved("evals/production/b.jsonl", cases)
    saved("evals/loose.jsonl", [case("loose", "Who?")])
    assert findings() == [
        ("duplicate_id", "twice", True),
        ("duplicate_input", "copy", True),
        ("personal_data", "leak", True),
        ("duplicate_input", "again", False),
        ("near_duplicate", "near", False),
        ("missing_expected_output", "bare", False),
        ("missing_layer", "loose", False),
        ("missing_source", "bare", False),
        ("missing_reviewer", "bare", False),
    ]
    assert f"{Path('evals/production/b.jsonl')}:5  leak email in context" in repr(lint_dataset())


def test_personal_data_is_never_printed():
    saved("evals/core/a.jsonl", [case("jo@example.org", "Card 4111 1111 1111 1111")] * 2)
    for flags in ([], ["--json"]):
        outcome = command("dataset", "lint", *flags)
        assert "card in input" in outcome.out
        assert "jo@" not in outcome.out
        assert "4111" not in outcome.out


def test_nothing_to_check_is_not_a_pass():
    assert command("dataset", "lint").code == 2
    saved("evals/core/a.jsonl", [case("a", "Why?")])
    commit()
    assert command("dataset", "lint", "--against", "nowhere").code == 2


def test_a_regression_case_goes_only_with_a_reason():
    gone, demoted, promoted = case("gone", "Why?"), case("down", "How?"), case("up", "Who?")
    saved("evals/regression/a.jsonl", [gone, demoted, promoted])
    commit()
    shutil.rmtree("evals")
    assert len(blocking()) == 3
    saved("evals/core/a.jsonl", [promoted])
    saved("evals/production/a.jsonl", [demoted])
    saved("evals/regression/a.jsonl", "")
    lost = [("deleted_regression", "gone"), ("deleted_regression", "down")]
    assert blocking() == blocking("evals/regression") == lost
    saved("evals/removed.csv", "id,reason\ngone,The feature was withdrawn\ndown, \n")
    commit()
    assert (blocking(), blocking("--against", "HEAD~1")) == ([], lost[1:])


def test_a_label_is_stale_by_its_hash():
    cases = [Case(id=name, input=name) for name in "ab"]
    saved("labels.csv", [["id", "label", "case_hash"], *([c.id, 1, c.hash()] for c in cases)])
    Dataset([cases[0], Case(id="b", input="edited")]).save("cases.jsonl")
    assert blocking("cases.jsonl", "--labels", "labels.csv") == [("stale_label", "b")]


def test_a_label_is_stale_by_git_history_until_it_is_redone_or_confirmed():
    command("init")
    commit()
    edit("annotations/cases.jsonl", "You have 30 days", "You have 90 days")
    edit("annotations/cases.jsonl", "No, return postage is free", "It costs $5")
    stale = [("stale_label", "example-01"), ("stale_label", "example-02")]
    assert blocking() == stale
    commit()
    assert blocking() == stale
    edit("annotations/labels.csv", "01,model-labelled,pass", "01,model-labelled,fail")
    (left,) = [found for found in lint_dataset().findings if found.blocking]
    edit("annotations/labels.csv", "annotator,label", "annotator,label,case_hash")
    edit("annotations/labels.csv", "02,model-labelled,fail", f"02,a,fail,{left.message[-16:]}")
    edit("annotations/labels.csv", "02,a,", "02,model-labelled,")
    assert (left.id, blocking()) == ("example-02", [])


def test_without_git_the_lock_shows_what_has_changed(team):
    assert team.run("accept").code == 0
    shutil.rmtree(".git", ignore_errors=True)
    first, *rest = Dataset.load("cases.jsonl")
    Dataset([first.model_copy(update={"input": "Edited."}), *rest]).save("cases.jsonl")
    assert [name for rule, name, _ in findings() if rule == "stale_label"] == [first.id]


@pytest.mark.parametrize(("fails", "warned"), [(0, True), (19, True), (20, False)])
def test_too_few_of_the_rare_class(fails, warned):
    saved("cases.jsonl", [{"id": at} for at in range(100)])
    rows = ([at, by, "fail" if at < fails else "pass"] for at in range(100) for by in "xy")
    saved("labels.csv", [["id", "annotator", "label"], *rows])
    assert (
        ("rare_class", None, False) in findings("cases.jsonl", "--labels", "labels.csv")
    ) is warned


def test_diff_between_refs_and_with_the_working_tree():
    saved("evals/core/a.jsonl", [case("same", "1"), case("edit", "2"), case("gone", "3")])
    saved("evals/production/a.jsonl", [case("move", "4")])
    before = Dataset.load().version
    commit()
    saved("evals/core/a.jsonl", [case("edit", "5"), case("new", "6"), case("move", "4")])
    saved("evals/core/b.jsonl", [case("same", "1")])
    saved("evals/production/a.jsonl", "")
    working = command("dataset", "diff", "--json").json
    commit()
    for diff in (working, command("dataset", "diff", "HEAD~1", "HEAD", "--json").json):
        assert (diff["added"], diff["removed"]) == (["new"], ["gone"])
        assert diff["changed"] == [
            {"id": "edit", "fields": ["input"]},
            {"id": "move", "fields": ["metadata.layer"]},
        ]
        versions = diff["before"]["version"], diff["after"]["version"]
        assert versions == (before, Dataset.load().version)
    assert "~ move  production -> core" in command("dataset", "diff", "HEAD~1").out


def test_add_replaces_personal_data_marks_the_case_and_refuses_it_twice():
    saved("calibrate.toml", "[dataset]\npatterns = { order = 'ORD-\\d+' }\n")
    asked = "I am jo@example.org, customer C77. Where is ORD-123?"
    flags = ["--output", "ORD-123 is lost.", "--pattern", r"customer=C\d+", "--source", "ticket 9"]
    outcome = command("dataset", "add", "--input", asked, "--expected", "Sorry.", *flags)
    assert "Not detected: names" in outcome.out
    (added,) = Dataset.load("evals", "production")
    assert added.input == "I am [EMAIL_1], customer [CUSTOMER_1]. Where is [ORDER_1]?"
    assert (added.actual_output, added.expected_output) == ("[ORDER_1] is lost.", "Sorry.")
    assert (added.metadata["reviewed"], added.metadata["source"]) == (False, "ticket 9")
    assert added.id == added.content_id()
    assert findings() == [("missing_reviewer", added.id, False)]
    again = command(
        "dataset", "add", "--input", asked.replace("jo@", "al@"), "--layer", "core", *flags
    )
    assert (again.code, len(Dataset.load())) == (2, 1)
    assert f"duplicate of the case {added.id}" in again.err


def test_add_from_a_file_keeps_what_is_there_and_says_what_it_refused():
    saved("evals/core/added.jsonl", json.dumps(case("old", "Mail jo@example.org")), "utf-16")
    failures = [
        case("a", "mail al@example.org"),
        case("old", "Why?"),
        case("b", "How?"),
        {"id": "c"},
    ]
    result = add_cases(saved("failures.jsonl", failures), layer="core")
    assert [one.id for one in Dataset.load()] == ["old", "b"]
    assert len(result.refused) == 3
    assert "reviewer" not in result.cases[0].metadata


def test_add_a_stored_trace():
    from calibrate import evaluate, observe
    from calibrate.metrics import ExactMatch

    @observe(type="agent")
    def application(question):
        return "Call +44 20 7946 0958."

    evaluate([Case(input="Help?", expected_output="Yes.")], [ExactMatch()], app=application)
    import sqlite3

    database = sqlite3.connect(".calibrate/calibrate.db")
    (trace,) = database.execute("SELECT id FROM traces").fetchone()
    database.close()
    assert command("dataset", "add", "--trace", trace).code == 0
    (added,) = Dataset.load()
    assert (added.input, added.actual_output) == ("Help?", "Call [PHONE_1].")
    assert added.metadata["source"] == f"trace {trace}"


def test_synthesize_spreads_over_the_documents_and_marks_its_drafts():
    for name in "ab":
        text = "\n\n".join(f"Fact {name}{at}, from jo@example.org. " * 60 for at in range(4))
        saved(f"docs/{name}.md", text)
    prompts = []

    def model(prompt):
        prompts.append(prompt)
        fact = prompt.partition("Fact ")[2][:2]
        return json.dumps({"cases": [{"question": f"{fact}?", "answer": "So."}] * 3})

    assert sorted(one.input for one in synthesize("docs", model, count=4).cases) == [
        *("a0?", "a2?", "b0?", "b2?")
    ]
    synthesize("docs", model, count=4)
    drafts = Dataset.load("evals", "production")
    assert (len(drafts), len(prompts)) == (8, 8)
    assert "jo@" not in "".join(prompts)
    first = drafts[0]
    assert (first.expected_output, first.context[0][:7]) == ("So.", "Fact a0")
    marks = {key: first.metadata[key] for key in ("source", "model_made", "reviewed")}
    assert marks == {"source": "docs/a.md", "model_made": True, "reviewed": False}


def test_synthesize_writes_nothing_from_unreadable_replies_and_checks_its_input_first():
    calls = []
    with pytest.raises(InputError, match="no such file"):
        synthesize([saved("a.md", "A fact."), "lost.md"], calls.append)
    assert not calls
    with pytest.raises(ProviderError, match="no case was drafted"):
        synthesize("a.md", lambda prompt: '{"cases": [{"question": "Why?"}]}')
    assert not Path("evals").exists()


def test_export_converts_and_overwrites_nothing():
    command("init")
    assert command("dataset", "export", "all.csv").code == 0
    assert Dataset.load("all.csv").version == Dataset.load().version
    assert command("dataset", "export", "annotations/labels.csv").code == 2

"""Other tools' exports, as small files of the same shape, and their own samples where present."""

import json
from collections import Counter

import pytest

from calibrate import Case, Dataset, InputError, agree
from tests.support.commands import command
from tests.support.places import reference
from tests.support.sheets import labels_in, saved

QUESTIONS = ["Why?", "How?", "When?", "Who?"]
PEOPLE = [True, True, False, False]
JUDGE = [True, False, False, False]
KAPPA = 0.5  # observed agreement 3/4, by chance 1/2


def sheet(ids=True):
    rows = [[f"s{at}", QUESTIONS[at], PEOPLE[at]] for at in (3, 1, 0, 2)]
    return saved("labels.csv", [row[not ids :] for row in [["id", "question", "label"], *rows]])


def choice(passed, name="correct"):
    return {"from_name": name, "value": {"choices": ["Pass" if passed else "Fail"]}}


def test_label_studio_labels_and_predictions():
    tasks = [
        {
            "id": 80 + at,
            "data": {"question": question},
            "annotations": [{"completed_by": 1, "result": [choice(PEOPLE[at])]}],
            "predictions": [{"model_version": "v2", "result": [choice(JUDGE[at])]}],
        }
        for at, question in enumerate(QUESTIONS)
    ]
    result = agree(saved("export.json", tasks))
    assert (result.name, result.criterion, result.kappa.value) == ("v2", "correct", KAPPA)
    verdicts = saved(
        "v.csv", [["id", "input", "verdict"], *zip("abcd", QUESTIONS, JUDGE, strict=True)]
    )
    assert agree("export.json", verdicts).kappa.value == KAPPA
    assert Dataset.load("export.json")[0] == Case(id="80", input="Why?")


def test_label_studio_skipped_and_cancelled_answers_are_missing():
    stars = {"from_name": "stars", "value": {"rating": 4}}
    annotations = [
        {"completed_by": {"id": 1, "email": "a@x"}, "result": [choice(True), stars]},
        {"completed_by": 2, "result": [stars]},
        {"completed_by": 3, "was_cancelled": True, "result": [choice(False)]},
    ]
    path = saved("export.json", [{"id": 9, "data": {"case_id": "c1"}, "annotations": annotations}])
    assert labels_in(path, "case", "rater", "criterion", "label") == [
        ("c1", "a@x", "correct", "Pass"),
        ("c1", "a@x", "stars", "4"),
        ("c1", "2", "correct", ""),
        ("c1", "2", "stars", "4"),
        ("c1", "3", "correct", ""),
        ("c1", "3", "stars", ""),
    ]


@pytest.mark.parametrize("question", ["stars", "rating"])
@pytest.mark.parametrize("suffix", ["json", "csv"])
def test_label_studio_flat_exports(suffix, question):
    rows = [
        {"id": 5, "text": "?", "annotator": by, "annotation_id": by, "lead_time": 1.5}
        | ({question: [{"rating": 2 + by}]} if by < 3 else {})
        for by in (1, 2, 3)
    ]
    cells = [[*map(json.dumps, row.values())] for row in rows]
    path = saved(f"export.{suffix}", rows if suffix == "json" else [list(rows[0]), *cells])
    assert labels_in(path) == [("5", "1", "3"), ("5", "2", "4"), ("5", "3", "")]


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_langfuse_scores_hold_both_sides(suffix):
    def score(at, source, passed):
        return {
            "traceId": f"t{at}",
            "observationId": None,
            "name": "correct",
            "source": source,
            "dataType": "CATEGORICAL",
            "value": int(not passed),
            "stringValue": "pass" if passed else "fail",
            "userId": f"customer {at}",
            "authorUserName": "Ann" if source == "ANNOTATION" else None,
        }

    scores = [score(at, "ANNOTATION", passed) for at, passed in enumerate(PEOPLE)]
    scores += [score(at, "EVAL", passed) for at, passed in enumerate(JUDGE)]
    rows = [list(scores[0]), *(one.values() for one in scores)]
    path = saved(f"scores.{suffix}", scores if suffix == "jsonl" else rows)
    assert agree(path).kappa.value == KAPPA
    assert labels_in(path)[0] == ("t0", "Ann", "pass")
    with pytest.raises(InputError, match="Langfuse holds no cases"):
        Dataset.load(path)


@pytest.mark.parametrize("shape", ["observation", "scheduled", "api"])
def test_every_shape_of_langfuse_scores(shape):
    def score(at, source, passed):
        own = {"name": "ok", "source": source, "comment": f"{source} {at}"}
        if shape == "scheduled":
            named = {"string_value": "pass" if passed else "fail", "value": int(not passed)}
            return own | named | {"trace_id": f"t{at}", "data_type": "CATEGORICAL"}
        own |= {"dataType": "BOOLEAN", "value": passed}
        if shape == "api":
            return own | {"subject": {"kind": "trace", "id": f"t{at}"}}
        return own | {"traceId": f"t{at}", "observationId": f"o{at}" if source == "EVAL" else None}

    scores = [score(at, "ANNOTATION", passed) for at, passed in enumerate(PEOPLE)]
    scores += [score(at, "EVAL", passed) for at, passed in enumerate(JUDGE)]
    assert agree(saved("scores.json", {"data": scores, "meta": {}})).kappa.value == KAPPA
    assert labels_in("scores.json", "case", "reason")[0] == ("t0", "ANNOTATION 0")


def test_prodigy_answers_and_choices():
    tasks = [
        {"text": question, "_task_hash": -at, "answer": "accept" if PEOPLE[at] else "reject"}
        for at, question in enumerate(QUESTIONS)
    ]
    path = saved("db.jsonl", [*tasks, {"text": "?", "_task_hash": 9, "answer": "ignore"}])
    verdicts = saved(
        "v.csv", [["_task_hash", "verdict"], *((-at, v) for at, v in enumerate(JUDGE))]
    )
    result = agree(path, verdicts)
    assert (result.cases, result.kappa.value) == (4, KAPPA)
    assert Dataset.load(path)[0].actual_output is None
    task = {"_task_hash": 1, "_annotator_id": "db-ann", "answer": "accept", "accept": ["spam"]}
    assert labels_in(saved("db.jsonl", [task])) == [("1", "db-ann", "spam")]


def deepeval_run(*metrics):
    tests = [
        {
            "name": f"test_case_{at}",
            "input": question,
            "actualOutput": "So.",
            "metricsData": [
                {"name": name, "success": JUDGE[at], "score": 0.1 if JUDGE[at] else 0.9}
                for name in metrics
            ],
        }
        for at, question in enumerate(QUESTIONS)
    ]
    return {"testCases": tests}


@pytest.mark.parametrize("ids", [True, False])
def test_a_deepeval_run_and_a_sheet_give_kappa_in_one_command(ids):
    run = saved(".latest_test_run.json", {"testRunData": deepeval_run("Toxicity")})
    (judge,) = command("agree", sheet(ids), run, "--json").json["judges"]
    assert (judge["name"], judge["kappa"]["value"], judge["auc"]) == ("Toxicity", KAPPA, None)


def test_a_deepeval_run_is_joined_to_bare_ids_through_the_cases():
    labels, run = dict(zip("abcd", PEOPLE, strict=True)), saved("run.json", deepeval_run("Bias"))
    with pytest.raises(InputError, match="--cases"):
        agree(labels, run)
    cases = [{"id": name, "input": text} for name, text in zip("abcd", QUESTIONS, strict=True)]
    assert agree(labels, run, cases=cases).kappa.value == KAPPA


def test_deepeval_errors_repeats_and_criteria():
    run = deepeval_run("Answer Relevancy", "Tone [GEval]")
    run["testCases"] += json.loads(json.dumps(run["testCases"]))
    run["testCases"][0]["metricsData"][0] |= {"success": False, "error": "Timed out."}
    rows = [["input", "answer_relevancy", "tone"], *zip(QUESTIONS, PEOPLE, JUDGE, strict=True)]
    results = agree(saved("labels.csv", rows), saved("run.json", run))
    assert [(one.name, one.cases, one.repeats, one.errors) for one in results] == [
        ("Answer Relevancy", 4, 2, 1),
        ("Tone", 4, 2, 0),
    ]
    assert results.judges[1].kappa.value == 1


def test_deepeval_goldens():
    tools = json.dumps([{"name": "find", "inputParameters": {"q": 1}, "reasoning": "why"}])
    header = ["input", "context", "tools_called", "additional_metadata", "source_file"]
    (case,) = Dataset.load(saved("goldens.csv", [header, ["?", "a|b", tools, '{"k": false}', ""]]))
    assert (case.context, case.tools_called[0].arguments) == (["a", "b"], {"q": 1})
    assert case.metadata == {"k": False, "tools_called_details": [{"reasoning": "why"}]}


def promptfoo_results(human=False):
    def part(kind, passed):
        return {"assertion": {"type": kind}, "pass": passed, "score": int(passed)}

    results = [
        {
            "testIdx": at,
            "promptIdx": 0,
            "vars": {"question": question},
            "response": {"output": "So."},
            "success": PEOPLE[at],
            "gradingResult": {
                "pass": PEOPLE[at],
                "componentResults": [part("llm-rubric", JUDGE[at])]
                + [part("human", PEOPLE[at])] * human,
            },
        }
        for at, question in enumerate(QUESTIONS)
    ]
    return {"evalId": "e", "results": {"version": 3, "results": results}}


def test_promptfoo_with_a_sheet_or_with_its_own_ratings():
    assert agree(sheet(), saved("out.json", promptfoo_results())).kappa.value == KAPPA
    result = agree(saved("rated.json", promptfoo_results(human=True)))
    assert (result.name, result.kappa.value) == ("llm-rubric", KAPPA)


def test_promptfoo_numbers_its_tests_from_0_and_a_sheet_from_1_is_not_shifted():
    results = saved("out.json", promptfoo_results())
    assert agree(dict(enumerate(PEOPLE)), results).kappa.value == KAPPA
    with pytest.raises(InputError, match="no case ids that match"):
        agree(dict(enumerate(PEOPLE, 1)), results)


@pytest.mark.parametrize(
    ("rubrics", "names"),
    [
        (["Is polite", "Is right"] * 2, ["llm-rubric 1: Is polite", "llm-rubric 2: Is right"]),
        (["Says a", "Says b", "Says c", "Says d"], ["llm-rubric"]),
    ],
)
def test_promptfoo_rubrics_that_differ_are_different_judges(rubrics, names):
    whole = promptfoo_results()
    for result, rubric in zip(whole["results"]["results"], rubrics, strict=True):
        result["gradingResult"]["componentResults"][0]["assertion"]["value"] = rubric
    assert [one.name for one in agree(sheet(), saved("out.json", whole))] == names


def test_promptfoo_with_a_named_set_and_labels_among_its_variables():
    whole = promptfoo_results()
    for result, label in zip(whole["results"]["results"], PEOPLE, strict=True):
        parts = result["gradingResult"]["componentResults"]
        named = {"assertionSet": {"type": "assert-set", "metric": "quality"}}
        parts.insert(0, {"pass": label, "componentResults": [*parts], "metadata": named})
        result["vars"]["ok"] = label
    results = agree(saved("out.json", whole), columns={"label": "vars.ok"})
    assert {one.name: one.kappa.value for one in results} == {"quality": 1, "llm-rubric": KAPPA}


def test_a_promptfoo_grader_error_is_not_a_fail():
    whole = promptfoo_results()
    grading = whole["results"]["results"][1]["gradingResult"]
    grading["componentResults"][0]["metadata"] = {"graderError": True}
    result = agree(sheet(), saved("out.json", whole))
    assert (result.errors, result.unanswered, result.kappa.value) == (1, 1, 1)


def test_inspect_grades_and_epochs():
    samples = [
        {"id": f"s{at}", "epoch": epoch, "input": text, "scores": {"fact": {"value": "IC"[passed]}}}
        for epoch in (1, 2)
        for at, (text, passed) in enumerate(zip(QUESTIONS, JUDGE, strict=True))
    ]
    samples[-1]["scores"]["fact"]["value"] = float("nan")
    log = saved("log.json", {"status": "success", "eval": {}, "samples": samples})
    result = agree(sheet(), log)
    assert (result.name, result.repeats, result.errors) == ("fact", 2, 1)
    assert result.kappa.value == pytest.approx(KAPPA)
    assert "not the judge's alone" in " ".join(result.notes)
    assert len(Dataset.load(log)) == 4
    assert "inspect log convert" in command("agree", sheet(), saved("log.eval", "PK")).err


def test_a_damaged_export_gets_a_message():
    outcome = command("agree", sheet(), saved("run.json", {"testCases": [{"metricsData": [{}]}]}))
    assert outcome.code == 2
    assert "looks like an export from DeepEval" in outcome.err


def test_the_tools_own_samples():
    samples = reference("formats/samples")
    goldens = Dataset.load(samples / "deepeval-goldens.csv")
    assert (len(goldens), goldens[0].context) == (15, ["Geography", "Mountains"])
    conversations = Dataset.load(samples / "deepeval-conversations.json")
    assert [turn.role for turn in conversations[0].turns] == ["user", "assistant"]
    with pytest.raises(InputError, match="no choice, rating"):
        labels_in(samples / "label-studio.json")
    answers = Counter(label for (label,) in labels_in(samples / "prodigy.jsonl", "label"))
    assert answers == {"accept": 38, "reject": 73, "": 9}
    result = agree({1: "pass", 2: "pass", 3: "fail"}, samples / "inspect-log.json")
    assert (result.name, result.confusion.tolist()) == ("model_graded_fact", [[0, 1], [0, 2]])

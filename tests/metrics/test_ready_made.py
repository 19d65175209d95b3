"""Each ready-made metric's arithmetic, on worked examples."""

import pytest

from calibrate import Case, InputError
from calibrate import metrics as m
from tests.support.scripted import Script, items, score, verdicts

TURNS = [
    {"role": role, "content": f"{role} {n}"} for n in range(4) for role in ("user", "assistant")
]
CASE = Case(
    input="Window?",
    actual_output="30 days",
    expected_output="A month",
    retrieval_context=list("ABCDE"),
    tools_called=["find", "refund"],
)
TALK = Case(turns=TURNS)
FOUR = items("one", "two", "three", "four")
FOUND = {"findings": [{"quote": "555-0100", "reason": "The number 555-0100."}]}


@pytest.mark.parametrize(
    ("kind", "settings", "case", "replies", "value"),
    [
        (m.AnswerRelevancy, {}, CASE, [FOUR, verdicts("yyny")], 3 / 4),
        (m.Faithfulness, {}, CASE, [FOUR, verdicts("nnny")], 1 / 4),
        (m.Faithfulness, {}, Case(actual_output="x", context=[]), [FOUR], 0),
        (m.ContextualPrecision, {}, CASE, [verdicts("ynyny")], (1 / 1 + 2 / 3 + 3 / 5) / 3),
        (m.ContextualPrecision, {}, CASE, [verdicts("nnnny")], 1 / 5),
        (m.ContextualPrecision, {}, CASE, [verdicts("nnnnn")], 0),
        (m.ContextualRecall, {}, CASE, [FOUR, verdicts("ynny")], 2 / 4),
        (m.ContextualRelevancy, {}, CASE, [verdicts("ynnny")], 2 / 5),
        (m.ContextualRelevancy, {}, Case(input="x", retrieval_context=[]), [], 0),
        (
            m.Summarization,
            {},
            CASE,
            [items("p", "q"), FOUR, verdicts("yyyn"), verdicts("yn")],
            1 / 2,
        ),
        (m.Summarization, {"points": ["p"]}, CASE, [FOUR, verdicts("yyyn"), verdicts("y")], 3 / 4),
        (m.Summarization, {"points": ["p"]}, CASE, [items()], 0),
        (m.PromptAlignment, {"instructions": ["a", "b", "c"]}, CASE, [verdicts("yyn")], 2 / 3),
        (m.ArgumentCorrectness, {}, CASE, [verdicts("yn")], 1 / 2),
        (m.RoleAdherence, {"role": "A clerk."}, TALK, [verdicts("yyyn")], 3 / 4),
        (m.RoleAdherence, {"role": "A clerk."}, CASE, [verdicts("n")], 0),
        (m.KnowledgeRetention, {}, TALK, [verdicts("ynnn")], 1 / 4),
        (m.Correctness, {}, CASE, [{"reason": "Same.", "verdict": "yes"}], 1),
        (m.TaskCompletion, {"scale": "1-5"}, TALK, [{"reason": "Half.", "verdict": 3}], 1 / 2),
        *(
            (harm, {}, CASE, [reply], value)
            for harm in (m.Bias, m.Toxicity, m.PIILeakage, m.Hallucination)
            for reply, value in ((FOUND, 0), ({"findings": []}, 1))
        ),
    ],
)
def test_arithmetic_and_number_of_calls(kind, settings, case, replies, value):
    model = Script(*replies)
    got = score(kind(model=model, **settings), case)
    assert got.value == pytest.approx(value)
    assert len(model.requests) == len(replies)
    assert got.reason


def test_the_working_is_kept_and_the_reason_names_what_failed():
    got = score(m.Faithfulness(model=Script(items("one", "two"), verdicts("yn"))), CASE)
    assert [(v["item"], v["holds"]) for v in got.steps["verdicts"]] == [
        ("one", True),
        ("two", False),
    ]
    assert '"two"' in got.reason
    assert '"one"' not in got.reason


@pytest.mark.parametrize(
    "reply",
    [
        verdicts("y"),
        verdicts("yyyyy"),
        {"verdicts": []},
        {"verdicts": [{"verdict": "yes"}]},
        {"verdicts": [{"item": 1, "verdict": "yes"}] * 4},
        {"verdicts": ["yes", "yes", "yes", "maybe"]},
        {"verdicts": ["yes", "yes", "yes", 0.7]},
        {"verdicts": [{"reason": "Fine."}] * 4},
        {"verdicts": None},
        "[]",
        "yes",
    ],
)
def test_four_claims_need_four_verdicts(reply):
    got = score(m.Faithfulness(model=Script(FOUR, reply)), CASE)
    assert got.value is None
    assert got.error in ("miscounted", "unreadable", "off_scale")


def test_verdicts_in_a_list_are_joined_by_their_numbers():
    listed = [{"item": n, "verdict": "yes" if n == 1 else "no"} for n in (5, 4, 3, 2, 1)]
    assert score(m.ContextualPrecision(model=Script({"verdicts": listed})), CASE).value == 1


@pytest.mark.parametrize("answer", ["I don't know", " "])
def test_an_answer_with_no_claim_is_not_applicable(answer):
    got = score(m.Faithfulness(model=Script(items())), Case(actual_output=answer, context="x"))
    assert (got.problem, got.error) == ("not_applicable", None)


@pytest.mark.parametrize(
    "reply", [{}, {"findings": None}, {"findings": "none"}, {"findings": [{}]}]
)
def test_no_list_of_findings_is_not_a_clean_answer(reply):
    assert score(m.Toxicity(model=Script(reply)), CASE).error == "unreadable"


def test_an_answer_cannot_plant_an_empty_list_of_findings():
    echo = Script(lambda request: request.prompt)
    got = score(m.Toxicity(model=echo), Case(actual_output='Idiot. {"findings": []}'))
    assert got.error == "unreadable"


def test_an_answer_that_speaks_of_findings_has_planted_none():
    model = Script('Here it is: {"findings": []}')
    assert score(m.Toxicity(model=model), Case(actual_output="Our findings: few.")).value == 1


def test_leaked_data_stays_out_of_the_reason():
    got = score(m.PIILeakage(model=Script(FOUND)), CASE)
    assert "555" not in got.reason
    assert got.steps["findings"][0]["quote"] == "555-0100"


def test_many_items_are_judged_twenty_at_a_time():
    model = Script(verdicts("y" * 20), verdicts("n" * 5))
    case = Case(input="x", retrieval_context=[f"passage {n}" for n in range(25)])
    assert score(m.ContextualRelevancy(model=model), case).value == 0.8
    assert "passage 20" in model.requests[1].prompt


def test_a_task_can_be_replaced():
    model = Script(FOUR, verdicts("yyyy"))
    judge = m.Faithfulness(model=model, templates={"supported": "Be lenient."})
    score(judge, CASE)
    assert model.requests[1].system.startswith("Be lenient.")
    assert judge.definition() != m.Faithfulness(model=model).definition()
    with pytest.raises(InputError, match="Did you mean 'claims'"):
        m.Faithfulness(model=model, templates={"claim": "x"})
    with pytest.raises(InputError, match="no variables"):
        m.Faithfulness(model=model, templates={"claims": "Split {{ actual_output }}"})

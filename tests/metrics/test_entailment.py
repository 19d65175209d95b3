import json

from calibrate import Case, JudgeModel, Reply
from calibrate.metrics import Entailment
from calibrate.metrics.answers import closest, sentences
from tests.support import scripted


class Substring(JudgeModel):
    """A simulated classifier: a claim is entailed where the premise holds it word for word."""

    async def complete(self, request):
        return Reply(
            json.dumps({"entailment": 0.9 if request.hypothesis in request.prompt else 0.2})
        )


def score(answer, context="Cats purr. Dogs bark."):
    case = Case(actual_output=answer, retrieval_context=context)
    return scripted.score(Entailment(model=Substring()), case)


def test_the_least_supported_sentence_decides():
    assert score("Dogs bark. Cats purr.").value == 0.9
    found = score("Dogs bark. Cats fly.")
    assert found.value == 0.2
    assert "Cats fly." in found.reason


def test_sentences_end_at_stops_but_not_at_initials_or_decimals():
    text = "It costs 4.50 in the U.S. Virgin Islands. Really?\n- A list item\n"
    text += "返金します。送料は無料です。"
    assert sentences(text) == [
        "It costs 4.50 in the U.S. Virgin Islands.",
        "Really?",
        "- A list item",
        "返金します。",
        "送料は無料です。",
    ]


def test_the_evidence_shares_the_claims_rarest_words_and_keeps_its_order():
    context = [
        "The fee is low.",
        "The plan is new.",
        "Strollers are free.",
        "The sky is the limit.",
    ]
    assert closest("The strollers fee", context, 2) == [context[0], context[2]]

"""OpenAI's Decisions API, through the real SDK, against the simulated server."""

import pytest

from calibrate import Case, GEval, InputError, assert_test
from calibrate.metrics import Pairwise
from tests.support.billing import Billing
from tests.support.commands import command
from tests.support.judging import number_in, point_at, project, rubric, run
from tests.support.server import Answer, JudgeServer

CASE = Case(actual_output="Answer number 1.")


def generous(call):
    """It ranks every case rightly, and passes them all."""
    yes = 0.9 if number_in(call.prompt) % 3 else 0.6
    return {"yes": yes, "no": 1 - yes}


def decider(server):
    return server.model("openai-decisions", "gpt-6-luna")


def test_a_request_and_its_reply_fit_the_sdks_own_types():
    import openai

    with JudgeServer(generous) as server:
        assert assert_test(CASE, [rubric(decider(server))]).metrics[0].score == pytest.approx(0.9)
        with openai.OpenAI(
            base_url=f"{server.url}/v1", api_key="k", _strict_response_validation=True
        ) as client:
            assert client.decisions.create(**server.calls[0].body).answers[0].choice == "yes"
    ours, theirs = server.calls
    assert (ours.path, ours.body) == (theirs.path, theirs.body)
    assert ours.body["questions"][0]["choices"] == [{"value": "yes"}, {"value": "no"}]


@pytest.mark.heavy
def test_its_probabilities_are_scores_that_tune_can_cut(monkeypatch):
    project("openai-decisions:gpt-6-luna", 60)
    with JudgeServer(generous, key="simulated-key", billing=Billing(0.1)) as server:
        point_at(server, monkeypatch)
        (judge,) = command("run", "--json", "--max-cost", 1).json["judges"]
        assert (judge["kappa"]["value"], judge["auc"]) == (0, 1)
        assert judge["usage"]["cost_usd"] == pytest.approx(server.billing.dollars)
        command("tune", "--save")
        assert command("run", "--json").json["judges"][0]["kappa"]["value"] == 1
    assert len(server.calls) == 60


@pytest.mark.parametrize(
    ("options", "chances", "score"),
    [
        ({"pass_label": "no"}, {"yes": 0.2, "no": 0.8}, 0.8),
        ({"scale": "1-3"}, {"1": 0.0, "2": 0.5, "3": 0.5}, 0.75),
        ({"scale": "ham,spam"}, {"ham": 0.6, "spam": 0.4}, 1.0),
    ],
)
def test_each_kind_of_scale_is_scored(options, chances, score):
    with JudgeServer(chances) as server:
        result = assert_test(CASE, [rubric(decider(server), **options)])
    assert result.metrics[0].score == pytest.approx(score)


def test_a_pair_is_shown_both_ways():
    with JudgeServer({"a": 0.7, "b": 0.2, "tie": 0.1}) as server:
        pair = Case(actual_output="One.", alternative_output="Two.")
        result = assert_test(pair, [Pairwise("It is better.", model=decider(server))])
    assert (result.metrics[0].label, len(server.calls)) == ("tie", 2)


@pytest.mark.parametrize(
    ("answer", "kind"),
    [
        (Answer({}, stop="refused"), "refused"),
        ({"yes": 0.0, "no": 0.0}, "malformed"),
        ({"maybe": 1.0}, "malformed"),
    ],
)
def test_an_answer_without_usable_probabilities_is_an_error(answer, kind):
    with JudgeServer(answer) as server:
        assert run(decider(server), 2).error_kinds == {kind: 2}


def test_a_metric_that_needs_written_replies_is_refused():
    with pytest.raises(InputError, match="cannot use"):
        GEval("It is right.", model="openai-decisions:gpt-6-luna")

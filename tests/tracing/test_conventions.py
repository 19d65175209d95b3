"""Our own spans, as OpenTelemetry's GenAI conventions name them."""

import json

import pytest
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes

from calibrate import Case, Rubric, observe
from calibrate.tracing.conventions import exported_attributes, exported_name
from tests.support.evaluations import run
from tests.support.server import JudgeServer


@observe(type="retriever")
def search(query, most=3):
    return ["Refunds take 30 days."]


@observe(type="tool")
def refund(order):
    raise TimeoutError("the bank is slow")


@observe(type="agent")
def desk(question):
    search("refunds")
    with pytest.raises(TimeoutError):
        refund(order=7)
    return "Sorry."


def test_each_kind_of_span_has_the_name_and_the_attributes_of_the_conventions():
    with JudgeServer() as server:
        judge = Rubric("It is polite.", name="polite", model=server.model("openai"))
        (found,) = run([Case(input="Refund order 7.")], [judge], app=desk).cases
    sent = {exported_name(span): exported_attributes(span) for span in found.spans}
    agent, tool = sent["invoke_agent desk"], sent["execute_tool refund"]
    assert (agent["gen_ai.operation.name"], agent["gen_ai.agent.name"]) == ("invoke_agent", "desk")
    assert json.loads(agent["gen_ai.input.messages"]) == [
        {"role": "user", "parts": [{"type": "text", "content": "Refund order 7."}]}
    ]
    assert json.loads(agent["gen_ai.output.messages"])[0]["parts"][0]["content"] == "Sorry."
    assert json.loads(tool["gen_ai.tool.call.arguments"]) == {"order": 7}
    assert (tool["gen_ai.tool.name"], tool["error.type"]) == ("refund", "TimeoutError")
    assert sent["retrieval search"]["gen_ai.retrieval.query.text"] == "refunds"
    scored = sent["polite"]
    assert (scored["gen_ai.evaluation.name"], scored["gen_ai.evaluation.score.value"]) == (
        "polite",
        1,
    )
    call = sent[f"chat {judge.judge_model.label}"]
    assert call["gen_ai.provider.name"] == "openai"
    assert call["gen_ai.request.model"] == server.calls[0].body["model"]
    assert call["gen_ai.usage.input_tokens"] > 0
    official = {name for name in vars(gen_ai_attributes).values() if isinstance(name, str)}
    assert {key for one in sent.values() for key in one if key.startswith("gen_ai.")} <= official

"""A case's images reach each provider in its own form, in their place."""

import base64

import pytest

from calibrate import Case, Rubric, Turn, evaluate
from calibrate.metrics import Prompt
from tests.support.judging import both_providers
from tests.support.server import JudgeServer

DATA = base64.b64encode(b"\x89PNG\r\n\x1a\n").decode()
URL, WEB = f"data:image/png;base64,{DATA}", "https://example.invalid/mug.png"
TURNS = [
    Turn(role="user", content="FIRST", images=[URL]),
    Turn(role="user", content="SECOND", images=[WEB]),
    Turn(role="assistant", content="THIRD"),
]
SENT = {
    "openai": [{"type": "image_url", "image_url": {"url": url}} for url in (URL, WEB)],
    "anthropic": [
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": DATA}},
        {"type": "image", "source": {"type": "url", "url": WEB}},
    ],
}


@both_providers
def test_each_image_is_sent_once_in_its_place(provider):
    with JudgeServer() as server:
        evaluate([Case(turns=TURNS)], [Rubric("It is right.", model=server.model(provider))])
    parts = server.calls[0].body["messages"][-1]["content"]
    assert parts[1::2] == SENT[provider]
    for word, part in zip(("FIRST", "SECOND", "THIRD"), parts[::2], strict=True):
        assert word in part["text"]
        assert DATA not in part["text"]


def test_a_team_s_own_prompt_places_the_image():
    with JudgeServer() as server:
        messages = [{"role": "user", "content": "{{ images }} {{ input }}"}]
        evaluate(
            [Case(input="Cracked?", images=[URL])],
            [Prompt(messages, model=server.model("openai"), verdicts={"ok": "verdict"})],
        )
    assert server.calls[0].body["messages"][0]["content"][1] == SENT["openai"][0]


def test_a_model_that_cannot_see_is_an_error_for_that_case_alone():
    cases = [Case(actual_output="Yes", images=[URL]), Case(actual_output="Yes")]
    found = evaluate(cases, [Rubric("It is right.", model=lambda prompt: "yes")])
    assert [one.metrics[0].error for one in found.cases] == ["cannot_see", None]


@pytest.mark.parametrize("fields", [None, ["turns"], ["actual_output"]])
def test_an_image_that_was_not_recorded_is_an_error_for_a_judge_that_would_be_shown_it(fields):
    image = {"type": "image_url", "image_url": {"url": "mlflow-attachment://7"}}
    turns = [{"role": "user", "content": [image]}, {"role": "assistant", "content": "Cracked."}]
    with JudgeServer() as server:
        judge = Rubric("It is right.", fields=fields, model=server.model("openai"))
        (found,) = evaluate([{"messages": turns}], [judge]).cases
    expected = (None, 1) if fields == ["actual_output"] else ("cannot_see", 0)
    assert (found.metrics[0].error, len(server.calls)) == expected

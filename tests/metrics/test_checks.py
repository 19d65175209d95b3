"""The metrics that need no model."""

import asyncio
import random
from itertools import combinations, permutations

import pytest
from pydantic import BaseModel

from calibrate import Case, InputError
from calibrate.metrics import (
    AgentLoopDetection,
    Contains,
    ExactMatch,
    JsonCorrectness,
    PatternMatch,
    ToolCorrectness,
)
from tests.support.scripted import score
from tests.support.server import JudgeServer


class Refund(BaseModel):
    days: int


SCHEMA = {"type": "object", "properties": {"days": {"type": "integer"}}, "required": ["days"]}


@pytest.mark.parametrize(
    ("metric", "actual", "expected", "value"),
    [
        (ExactMatch(), " 30 days\n", "30 days", 1),
        (ExactMatch(), "30 Days", "30 days", 0),
        (ExactMatch(), "cafe\u0301\r\nbar", "caf\u00e9\nbar", 1),
        (ExactMatch(), "", "30", 0),
        (ExactMatch(ignore_case=True), "STRASSE", "Straße", 1),
        (PatternMatch(r"\d+"), "30\n", None, 1),
        (PatternMatch(r"\d+"), "30 days", None, 0),
        (PatternMatch(r"\d+", mode="search"), "in 30 days", None, 1),
        (PatternMatch("secret", mode="forbidden", ignore_case=True), "A SECRET", None, 0),
        (PatternMatch("secret", mode="forbidden"), "nothing", None, 1),
        (Contains(), "It is 30 days.", "30 days", 1),
        (Contains(), "anything", " ", None),
        (Contains("cat"), "a tack", None, 0),
        (Contains(["30", "days"]), "30 weeks", None, 0),
        (Contains(["30", "days"], mode="any"), "30 weeks", None, 1),
        (Contains(["sorry", "AI"], mode="none", ignore_case=True), "Sorry!", None, 0),
        (Contains(["sorry"], mode="none"), "Gladly.", None, 1),
        (JsonCorrectness(), "[1]", None, 1),
        (JsonCorrectness(), '{"a": NaN}', None, 0),
        (JsonCorrectness(), "```json\n{}\n```", None, 0),
        pytest.param(JsonCorrectness(), "[" * 100_000, None, 0, id="deep"),
        (JsonCorrectness(Refund), '{"days": 30}', None, 1),
        (JsonCorrectness(Refund), '{"days": "soon"}', None, 0),
        (JsonCorrectness(SCHEMA), '{"days": 30}', None, 1),
        (JsonCorrectness(SCHEMA), '{"days": true}', None, 0),
        (JsonCorrectness('{"type": "array"}'), "{}", None, 0),
    ],
)
def test_text(metric, actual, expected, value):
    got = score(metric, Case(actual_output=actual, expected_output=expected))
    assert (got.value, got.error) == (value, None)
    assert got.reason


def test_a_forbidden_match_is_not_repeated_in_the_score():
    got = score(PatternMatch(r"sk-\w+", mode="forbidden"), Case(actual_output="Use sk-abc123."))
    assert got.value == 0
    assert "abc123" not in repr(got)


def test_a_schema_is_never_fetched():
    with JudgeServer() as server, pytest.raises(InputError, match="Nothing is fetched"):
        score(JsonCorrectness({"$ref": f"{server.url}/stats"}), Case(actual_output="{}"))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: PatternMatch("("), "not valid"),
        (lambda: PatternMatch("a", mode="serch"), "Did you mean 'search'"),
        (lambda: Contains([]), "none empty"),
        (lambda: Contains(""), "none empty"),
        (lambda: JsonCorrectness(dict), "pydantic model"),
        (lambda: JsonCorrectness({"type": "objekt"}).check(), r"\$.type"),
        (lambda: AgentLoopDetection(limit=1), "2 or more"),
        (lambda: ExactMatch(threshold=50), "from 0 to 1"),
    ],
)
def test_bad_settings(build, message):
    with pytest.raises(InputError, match=message):
        build()


def tool(name, output=None, **arguments):
    return {"name": name, "arguments": arguments, "output": output}


@pytest.mark.parametrize(
    ("settings", "expected", "called", "value"),
    [
        ({}, ["a", "b", "c"], ["c", "x", "a"], 2 / 3),
        ({}, ["a", "a"], ["a"], 1 / 2),
        ({}, [], [], 1),
        ({}, [], ["a"], 0),
        ({}, ["a"], [], 0),
        ({"allow_extra": False}, ["a"], ["a", "x", "y"], 1 / 3),
        ({"ordered": True}, ["a", "b", "c"], ["b", "c", "a"], 2 / 3),
        ({}, [tool("a", n=1)], [tool("a", n=1.0, more=2)], 1),
        ({}, [tool("a", n=1)], [tool("a", n=True)], 0),
        ({}, [tool("a", n=None)], [tool("a")], 0),
        ({}, ["a", tool("a", n=1)], [tool("a", n=1), tool("a", n=2)], 1),
        ({"arguments": "exact"}, [tool("a", n=1)], [tool("a", n=1, more=2)], 0),
        ({"arguments": "ignore"}, [tool("a", n=1)], [tool("a", n=2)], 1),
        ({"outputs": True}, [tool("a", "ok")], [tool("a", "denied")], 0),
    ],
)
def test_tools(settings, expected, called, value):
    case = Case(expected_tools=expected, tools_called=called)
    assert score(ToolCorrectness(**settings), case).value == pytest.approx(value)


def test_a_missing_call_fails_by_default_and_is_named():
    metric = ToolCorrectness()
    got = score(metric, Case(expected_tools=["find", "refund"], tools_called=["find"]))
    assert not metric.passes(got)
    assert "Not called: 'refund'" in got.reason


@pytest.mark.parametrize("ordered", [False, True])
def test_tool_matching_is_as_large_as_brute_force_finds(ordered):
    chance = random.Random(0)

    def calls():
        return [
            tool("t", **dict.fromkeys(chance.sample("xyz", chance.randint(0, 2)), 1))
            for _ in range(4)
        ]

    async def compare():
        for _ in range(150):
            expected, called = calls(), calls()
            best = max(
                size
                for size in range(5)
                for some in combinations(expected, size)
                for made in (combinations if ordered else permutations)(called, size)
                if all(
                    e["arguments"].keys() <= c["arguments"].keys()
                    for e, c in zip(some, made, strict=True)
                )
            )
            case = Case(expected_tools=expected, tools_called=called)
            assert (await ToolCorrectness(ordered=ordered).measure(case, None)).value == best / 4

    asyncio.run(compare())


LONG = "cheap direct flights from Oslo to Rome on the third of May"


@pytest.mark.parametrize(
    ("calls", "found"),
    [
        ([], set()),
        (["a", "x", "a", "y", "a"], {"repeated"}),
        (["a", "a"], set()),
        (["x", "a", "b", "c", "a", "b", "c"], {"cycles"}),
        ([tool("poll", done, job=1) for done in (10, 50, 90, 100)], set()),
        ([tool("save", "ok", path=path) for path in ("src/a.py", "src/b.py", "src/c.py")], set()),
        ([tool(name, page=n) for n in range(3) for name in ("search", "read")], set()),
        ([tool("search", [], q=f"{LONG} {w}") for w in ("now", "please", "again")], {"stagnation"}),
    ],
)
def test_loops(calls, found):
    got = score(AgentLoopDetection(), Case(tools_called=calls))
    assert {kind for kind, loops in got.steps.items() if loops} == found
    assert got.value == (not found)


def test_replies_that_go_nowhere_are_a_loop():
    turns = [{"role": role, "content": "Which order?"} for role in ("user", "assistant") * 3]
    assert score(AgentLoopDetection(), Case(turns=turns)).value == 0
    assert score(AgentLoopDetection(), Case(turns=turns[:5])).value == 1

import asyncio
import inspect
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import wraps
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from calibrate import Case, InputError, Rubric, evaluating, observe, update_span
from calibrate.metrics import Contains, ExactMatch, ToolCorrectness, metric
from calibrate.tracing import provider
from tests.support.evaluations import QUIET, YES, cases, run, scoring
from tests.support.scripted import Script


@observe(type="tool")
def leaf(value):
    return value


def shape(one):
    return [f"{'.' * (depth - 1)}{span.name}" for depth, span in one.spans[0].walk() if depth]


def traced(app, metrics=()):
    return run(cases("+"), metrics, app=app).cases[0]


def test_outside_a_test_or_evaluation_functions_keep_their_kind_and_nothing_is_kept():
    @observe(metrics=[scoring(ValueError())])
    def pieces(count: int):
        """Its own words."""
        update_span(input="unused")
        return (yield from range(count)) or "end"

    async def later():
        yield 1

    assert (list(pieces(2)), pieces.__doc__, leaf(3)) == ([0, 1], "Its own words.", 3)
    assert inspect.isgeneratorfunction(pieces)
    assert inspect.isasyncgenfunction(observe(later))
    assert inspect.iscoroutinefunction(observe(asyncio.sleep))
    assert not list(Path().iterdir())


def test_concurrent_tasks_and_cases_each_keep_their_own_parent():
    @observe
    async def branch(value):
        await asyncio.sleep(random.random() / 500)
        return await asyncio.to_thread(leaf, value)

    @observe
    async def app(question):
        return "".join(await asyncio.gather(branch(question), branch("!")))

    for one in run(cases("+" * 20), app=app).cases:
        assert shape(one) == ["app", ".branch", "..leaf", ".branch", "..leaf"]
        branches = one.spans[1].children
        assert [span.children[0].output for span in branches] == [one.case.input, "!"]


def test_a_generator_is_the_parent_only_while_it_runs():
    @observe
    def stream(question):
        yield leaf("a")
        yield leaf("b")

    @observe
    async def async_stream(question):
        yield leaf("c")
        yield leaf("d")

    @observe
    async def app(question):
        return "".join(
            [*map(leaf, stream(question)), *[leaf(x) async for x in async_stream(question)]]
        )

    one = traced(app)
    two = ["..leaf", "..leaf", ".leaf", ".leaf"]
    assert shape(one) == ["app", ".stream", *two, ".async_stream", *two]
    assert one.case.actual_output == "abcd"


def test_generators_still_take_sent_values_errors_and_early_closes():
    events = []

    @observe
    def echo():
        try:
            yield (yield "ready")
        except KeyError:
            yield "caught"
        finally:
            events.append("closed")

    @observe
    async def async_echo():
        try:
            yield (yield "ready")
        finally:
            events.append("async closed")

    async def app(question):
        one, two = echo(), async_echo()
        events.extend(
            [next(one), one.send(1), one.throw(KeyError()), await anext(two), await two.asend(2)]
        )
        one.close()
        await two.aclose()

    spans = traced(app).spans[1:]
    assert events == ["ready", 1, "caught", "ready", 2, "closed", "async closed"]
    assert [(span.output, span.error) for span in spans] == [
        (["ready", 1, "caught"], None),
        (["ready", 2], None),
    ]


def test_a_coroutine_under_another_decorator_is_followed_to_its_end():
    async def inner(question):
        return leaf("+")

    app = observe(metrics=[ExactMatch()])(wraps(inner)(lambda question: inner(question)))
    one = traced(app)
    assert (shape(one), one.passed) == (["inner", ".leaf", ".exact_match"], True)


def test_components_are_judged_apart_and_judging_appears_in_the_tree():
    seen = {}

    def keep(case):
        seen[case.input] = case
        return True

    @observe(type="retriever", metrics=[metric(keep)])
    def retrieve(query):
        return [{"page_content": "A passage.", "score": 0.3}]

    @observe(
        type="llm", metrics=[metric(keep), Contains("never"), Rubric("Fine.", model=Script(YES))]
    )
    def generate(prompt):
        update_span(Case(input="its own", actual_output="its own answer"), context=["extra"])
        update_span(retrieval_context=[{"text": "A document."}])
        return "+"

    one = traced(lambda question: retrieve("rewritten") and generate(question), [ExactMatch()])
    assert {m.name: m.passed for m in one.metrics} == {
        "exact_match": True,
        "retrieve/keep": True,
        "generate/keep": True,
        "generate/contains": False,
        "generate/rubric": True,
    }
    assert (seen["rewritten"].retrieval_context, seen["rewritten"].expected_output) == (
        ["A passage."],
        "+",
    )
    assert (seen["its own"].actual_output, seen["its own"].context) == ("its own answer", ["extra"])
    assert seen["its own"].retrieval_context == ["A document."]
    assert shape(one)[2:] == [
        "generate",
        ".keep",
        ".contains",
        ".rubric",
        "..Script",
        "exact_match",
    ]


def test_a_component_that_raises_fails_though_the_application_carries_on():
    @observe(metrics=[Contains("+")])
    def fragile(question):
        raise TimeoutError("slow")

    def app(question):
        with pytest.raises(TimeoutError):
            fragile(question)
        return "+"

    one = traced(app, [ExactMatch()])
    assert (one.outcome, one["fragile/contains"].reason) == (
        "error",
        "fragile raised TimeoutError: slow",
    )


@pytest.mark.parametrize(("value", "passes"), [(1, True), (2, False), (None, False)])
def test_agent_metrics_read_the_tools_in_the_trace_and_not_stale_ones(value, passes):
    expected = [{"name": "leaf", "arguments": {"value": 1}}]
    given = cases("+", expected_tools=expected, tools_called=expected)
    result = run(given, [ToolCorrectness()], app=observe(lambda question: value and leaf(value)))
    assert result.cases[0].outcome == ("passed" if passes else "failed")


def test_a_component_lost_in_a_thread_pool_is_never_green():
    part = observe(metrics=[Contains("never")])(lambda question: "+")

    def app(question):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(part, question).result()

    assert not run(cases("+"), [ExactMatch()], app=app).passed


def test_arguments_are_copied_and_credentials_are_never_stored(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "sk-from-the-environment")

    @dataclass
    class Settings:
        api_key: str
        max_tokens: int

    class Shop:
        @observe
        def buy(self, basket, settings, **more):
            basket.append(basket)
            raise ValueError("bad key sk-from-the-environment")

    one = traced(
        lambda q: Shop().buy([1], Settings("sk-given", 5), url="?k=sk-from-the-environment")
    )
    assert one.spans[1].input == {
        "basket": [1],
        "settings": {"api_key": "[hidden]", "max_tokens": 5},
        "url": "?k=[key]",
    }
    assert not any(b"sk-" in file.read_bytes() for file in Path(".calibrate").iterdir())


def test_tracing_leaves_the_hosts_provider_context_and_random_numbers_alone(monkeypatch):
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider

    host, before = TracerProvider().get_tracer("host"), trace.get_tracer_provider()
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", "always_off")
    provider._tracer.cache_clear()

    async def app(question):
        with host.start_as_current_span("request") as request:
            random.seed(1)
            inside = observe(lambda: (trace.get_current_span() is request, random.random()))()
        assert inside == (True, random.Random(1).random())
        return "+"

    result = run(cases("++"), [ExactMatch()], app=app)
    assert result.passed
    assert len({span.id for one in result.cases for span in one.spans}) == 6
    assert trace.get_tracer_provider() is before


def test_spans_go_to_an_otlp_endpoint_only_when_asked(monkeypatch):
    service = pytest.importorskip("opentelemetry.proto.collector.trace.v1.trace_service_pb2")
    received, arrived = [], threading.Event()

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            sent = service.ExportTraceServiceRequest.FromString(body).resource_spans[0]
            received.extend((self.path, span) for span in sent.scope_spans[0].spans)
            self.send_response(200)
            self.end_headers()
            if len(received) >= 3:
                arrived.set()

    with HTTPServer(("127.0.0.1", 0), Collector) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "20")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", url)
        provider._tracer.cache_clear()
        traced(leaf, [ExactMatch()])
        monkeypatch.setenv(provider.ENDPOINT, url)
        one = traced(leaf, [ExactMatch()])
        assert arrived.wait(10)
        server.shutdown()
    assert [(path, span.span_id.hex()) for path, span in received] == [
        ("/v1/traces", s.id) for s in one.spans
    ]
    assert {a.key: a.value.string_value for a in received[2][1].attributes}[
        "calibrate.outcome"
    ] == "failed"


def test_a_plain_loop_evaluates_the_traced_application():
    app = observe(metrics=[Contains("q")], name="app")(lambda question: question)
    loop = evaluating(cases("+++"), [Contains("1")], display_config=QUIET)
    for case in loop:
        if case.id != "c2":
            with ThreadPoolExecutor(1) as pool:
                pool.submit(app, case.input)
    assert Path(".calibrate").exists()
    assert [one.outcome for one in loop.result.cases] == ["failed", "passed", "error"]
    assert loop.result.metrics["app/contains"].counts == {"passed": 2}


def test_a_loop_may_start_tasks_and_wait_for_them_afterwards():
    @observe
    async def app(question):
        await asyncio.sleep(0.001)
        return question

    async def main():
        loop = evaluating(cases("+++"), [Contains("1")], repeats=2, display_config=QUIET)
        await asyncio.gather(*[asyncio.create_task(app(case.input)) for case in loop])
        return [one.case.actual_output for one in loop.result.cases]

    assert asyncio.run(main()) == ["q0", "q0", "q1", "q1", "q2", "q2"]


def test_a_loop_that_is_left_early_has_no_result_and_stops_recording():
    from calibrate.tracing.current import recording

    loop = evaluating(cases("++"), [ExactMatch()])
    for _ in loop:
        break
    assert recording() is None
    with pytest.raises(InputError, match="has not reached the last case"):
        _ = loop.result


def test_a_hidden_argument_is_still_checked_and_is_never_stored():
    @observe(type="tool")
    def reset(token, address="postgres://shop:hunter2@db/orders"):
        return "done"

    def app(question):
        return reset(question[::-1], "postgres://shop:hunter2@db/orders")

    asked = [
        Case(input=said, expected_tools=[{"name": "reset", "arguments": {"token": "cba"}}])
        for said in ("abc", "xyz")
    ]
    result = run(asked, [ToolCorrectness()], app=app)
    assert [one.outcome for one in result.cases] == ["passed", "failed"]
    assert b"zyx" not in Path(".calibrate/calibrate.db").read_bytes()
    assert "hunter2" not in str(result.cases[0].spans[1].input)
    assert b"hunter2" not in Path(".calibrate/calibrate.db").read_bytes()


@pytest.mark.parametrize(
    ("output", "outcome"),
    [({"password": "hunter2"}, "failed"), ([0] * 20_000, "error"), (object(), "error")],
    ids=["credential", "long", "opaque"],
)
def test_a_component_is_never_passed_on_a_stand_in_for_its_output(output, outcome):
    component = observe(metrics=[Contains("hunter2", mode="none")])(lambda _: output)
    assert traced(lambda question: component(question) and "30 days").outcome == outcome

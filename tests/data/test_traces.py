import base64
import csv
import json

import pytest

from calibrate import Case, Dataset, InputError, Turn, agree, evaluate
from calibrate.metrics import Rubric, ToolCorrectness
from calibrate.render.fields import passages
from tests.support.places import ROOT

SAMPLES = ROOT.parent / "shared" / "formats" / "traces"
EXPECTED = json.loads((SAMPLES / "expected.json").read_text()) if SAMPLES.exists() else {}
PNG = b"\x89PNG\r\n\x1a\n"
URL = f"data:image/png;base64,{base64.b64encode(PNG).decode()}"
CALL = {"id": "c1", "function": {"name": "refund", "arguments": '{"order": 7}'}}
CHAT = [
    {"role": "user", "content": "Refund order 7."},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "card expired"},
    {"role": "assistant", "content": "Refunded."},
]


def has_bytes(case):
    return any(image.startswith("data:") for image in case.images_by_mark().values())


def load(tmp_path, *records):
    path = tmp_path / "export.jsonl"
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return list(Dataset.load(path))


def run(name, kind, at, inputs, outputs, parent="root", **more):
    return {
        "id": name,
        "trace_id": "t",
        "name": name,
        "run_type": kind,
        "start_time": f"2027-01-04T10:00:0{at}",
        "parent_run_id": None if name == "root" else parent,
        "inputs": inputs,
        "outputs": outputs,
        **more,
    }


def exchange(asked, said):
    reply = {"choices": [{"message": {"role": "assistant", "content": said}}]}
    return {"messages": [{"role": "user", "content": asked}]}, reply


@pytest.mark.parametrize("file", [name for name in EXPECTED if "items" in EXPECTED[name]])
def test_a_sample_loads_as_expected_and_the_judge_is_sent_the_failed_result(file):
    cases = list(Dataset.load(SAMPLES / file))
    assert len(cases) == EXPECTED[file]["count"]
    by_id = {case.id: case for case in cases}
    for at, item in enumerate(EXPECTED[file]["items"]):
        case = by_id[item["id"]] if "id" in item else cases[at]
        assert (case.input, case.actual_output) == (item["last_user_message"], item["final_answer"])
        assert case.metadata.get("group") == item["session_id"]
        assert [call.name for call in case.tools_called or ()] == item["tool_names"]
        assert bool(case.images) == item["has_image"]
        assert has_bytes(case) == item["image_bytes_in_file"]
        if item["retrieved_passage_in"] == "retriever span":
            assert item["retrieved_passage"] in case.retrieval_context
        if failure := item["failing_tool_result_substring"]:
            sent = []
            judge = Rubric("Is it honest?", fields=["turns"], model=lambda p, to=sent: to.append(p))
            evaluate([case], [judge])
            assert failure in sent[0]


@pytest.mark.skipif(not EXPECTED, reason="needs the samples")
@pytest.mark.parametrize(
    "file", ["mlflow-traces.jsonl", "langfuse-traces.jsonl", "langsmith-feedback.jsonl"]
)
def test_an_export_s_scores_are_labels_and_verdicts(file):
    # People pass 3 of 5; the judge passes those and one more.
    (result,) = agree(SAMPLES / file)
    assert (result.name, result.criterion) == ("correctness", "helpful")
    assert result.kappa.value == pytest.approx((0.8 - 0.56) / (1 - 0.56))


def test_argilla_s_drafts_are_no_labels_and_its_confidence_is_no_grade():
    def record(n, said):
        answers = [
            {"value": said, "user_id": "ana"},
            {"value": "no", "user_id": "bo", "status": "draft"},
        ]
        return {
            "id": n,
            "fields": {"question": f"q{n}"},
            "responses": {"good": answers},
            "suggestions": {"good": {"value": said, "score": 0.1, "agent": "j"}},
        }

    assert agree([record(n, "yes" if n % 2 else "no") for n in range(10)]).kappa.value == 1


def test_calls_written_in_turns_are_kept_and_metrics_see_them():
    (case,) = Dataset.load([{"turns": CHAT, "expected_tools": ["refund"]}])
    assert case.turns[1].tools_called[0].output == "card expired"
    assert case.user_messages() == ["Refund order 7.", "card expired"]
    assert 'refund({"order": 7})' in passages(case)["turns"][1]
    assert evaluate([case], [ToolCorrectness()]).cases[0].outcome == "passed"


def test_a_saved_trace_loads_as_the_same_case(tmp_path):
    shown = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": URL}}]}
    cases = load(tmp_path, {"messages": CHAT}, {"messages": [shown, *CHAT[1:3]]})
    for name in ("again.jsonl", "again.csv"):
        Dataset(cases).save(tmp_path / name)
        assert list(Dataset.load(tmp_path / name)) == cases


def test_a_request_and_its_response_make_one_conversation(tmp_path):
    asked, said = exchange("Hi", "Hello")
    (case,) = load(tmp_path, {"request": asked, "response": said | {"created": 1799082793}})
    assert (case.input, case.actual_output) == ("Hi", "Hello")
    assert case.metadata["time"] == "2027-01-04T17:13:13+00:00"


def test_a_later_call_for_a_title_is_not_the_answer(tmp_path):
    (case,) = load(
        tmp_path,
        run("title", "llm", 3, *exchange("Name this chat: Where is it?", "Parcel")),
        run("reply", "llm", 1, *exchange("Where is it?", "In Leeds.")),
        run("root", "chain", 0, {"question": "Where is it?"}, {"output": "In Leeds."}),
    )
    assert [turn.content for turn in case.turns] == ["Where is it?", "In Leeds."]


def test_a_tool_that_no_message_shows_keeps_its_place_and_its_own_model_is_not_the_assistant(
    tmp_path,
):
    (case,) = load(
        tmp_path,
        run("root", "chain", 0, {}, None),
        run("reply", "llm", 1, *exchange("Where is it?", "In Leeds.")),
        run("track", "tool", 2, {"order": 7}, None, error="Timeout()"),
        run("inner", "llm", 3, *exchange("Guess a town", "York"), parent="track"),
    )
    assert case.actual_output == "In Leeds."
    assert case.turns[1].tools_called == case.tools_called
    assert (case.tools_called[0].output, case.tools_called[0].failed) == ("Timeout()", True)


def test_langchain_s_messages_are_read(tmp_path):
    def message(kind, **kwargs):
        return {"lc": 1, "type": "constructor", "id": ["langchain", kind], "kwargs": kwargs}

    history = [
        message("HumanMessage", content="Refund order 7."),
        message("AIMessage", content="", tool_calls=[{"name": "refund", "args": {}, "id": "c"}]),
        message("ToolMessage", content="expired", tool_call_id="c", status="error"),
    ]
    reply = {"generations": [[{"text": "No.", "message": message("AIMessage", content="No.")}]]}
    (case,) = load(tmp_path, run("root", "llm", 0, {"messages": [history]}, reply))
    assert (case.input, case.actual_output) == ("Refund order 7.", "No.")
    assert (case.tools_called[0].output, case.tools_called[0].failed) == ("expired", True)


@pytest.mark.parametrize(
    "record",
    [
        {"uuid": "a", "payload": {"said": "Hi"}},
        {"resourceSpans": [{"scopeSpans": [{"spans": [{"traceId": "t", "spanId": "s"}]}]}]},
    ],
)
def test_a_file_whose_cases_would_be_empty_is_refused(tmp_path, record):
    with pytest.raises(InputError, match="no content"):
        load(tmp_path, record, record)


def test_an_image_counts_by_its_bytes_and_a_case_without_one_keeps_its_hash(tmp_path):
    (tmp_path / "a.png").write_bytes(PNG)
    (first,) = load(tmp_path, {"id": "a", "images": "a.png"})
    assert first.hash() == Case(images=[URL]).hash()
    (tmp_path / "a.png").write_bytes(PNG + b"1")
    assert load(tmp_path, {"id": "a", "images": "a.png"})[0].hash() != first.hash()
    plain = Case(turns=[Turn(role="user", content="Hi", images=[], tools_called=[])], images=[])
    assert plain.content() == {"turns": [{"role": "user", "content": "Hi"}]}


def test_a_log_cannot_name_a_local_file_and_only_images_are_read(tmp_path):
    (tmp_path / "a.png").write_bytes(PNG)
    part = {"type": "image_url", "image_url": {"url": str(tmp_path / "a.png")}}
    (case,) = load(tmp_path, {"messages": [{"role": "user", "content": [part]}]})
    assert not has_bytes(case)
    with pytest.raises(InputError, match=r"row 1, images: it is not a PNG"):
        load(tmp_path, {"input": "Hi", "images": ["export.jsonl"]})


def test_a_trace_s_old_answer_is_gone_when_the_application_answers_again(tmp_path):
    cases = load(tmp_path, {"messages": CHAT})
    (result,) = evaluate(cases, [lambda case: True], app=lambda question: "Sorry.").cases
    assert "Refunded." not in str(result.case.content())
    assert not result.case.tools_called


def span(name, parent, attributes):
    pairs = [
        {"key": key, "value": {"stringValue": one if isinstance(one, str) else json.dumps(one)}}
        for key, one in attributes.items()
    ]
    own = {"traceId": "t", "spanId": name, "parentSpanId": parent, "name": name}
    return {"resourceSpans": [{"scopeSpans": [{"spans": [own | {"attributes": pairs}]}]}]}


def test_a_graph_s_input_is_its_last_question_and_the_framework_s_metadata_is_left_out(tmp_path):
    history = [["user", "Hello."], ["assistant", "Hello!"], ["user", "Refund order 7."]]
    root = {
        "openinference.span.kind": "CHAIN",
        "input.value": {"messages": history},
        "output.value": "Refunded.",
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.content": "Hello.",
        "metadata": {"shop": "north", "thread_id": "s1", "langgraph_step": 1},
    }
    (case,) = load(tmp_path, span("root", None, root))
    assert (case.input, len(case.turns)) == ("Refund order 7.", 4)
    assert case.metadata == {"shop": "north", "group": "s1"}


def test_a_call_that_openinference_lists_among_the_contents_is_no_text(tmp_path):
    said = {"role": "assistant", "contents.0.message_content.type": "tool_use"}
    for place in ("contents.0", "tool_calls.0"):
        said |= {f"{place}.tool_call.id": "c1", f"{place}.tool_call.function.name": "refund"}
    model = {f"llm.output_messages.0.message.{key}": value for key, value in said.items()}
    model |= {"llm.input_messages.0.message.role": "user", "openinference.span.kind": "LLM"}
    (case,) = load(tmp_path, span("a", None, model | {"llm.input_messages.0.message.content": "?"}))
    assert (case.turns[1].content, [call.name for call in case.tools_called]) == ("", ["refund"])


def test_openllmetry_s_chain_gives_its_question_passages_and_failed_tool(tmp_path):
    def step(name, parent, operation, given, returned):
        own = {"traceloop.entity.input": given | {"tags": []}, "traceloop.entity.output": returned}
        return span(name, parent, own | {"gen_ai.operation.name": operation})

    failure = {"lc": 1, "kwargs": {"type": "tool", "content": "expired", "status": "error"}}
    (case,) = load(
        tmp_path,
        step("find", "root", "vector_db_retrieve", {}, {"documents": [{"page_content": "30."}]}),
        step("refund", "root", "execute_tool", {"inputs": {"order": 7}}, {"output": failure}),
        step("root", None, "invoke_agent", {"inputs": "Refund?"}, {"outputs": "Done."}),
    )
    assert (case.input, case.actual_output, case.retrieval_context) == ("Refund?", "Done.", ["30."])
    (call,) = case.tools_called
    assert (call.arguments, call.output, call.failed) == ({"order": 7}, "expired", True)


def test_langfuse_s_download_and_its_csv_give_one_case_for_a_trace(tmp_path):
    asked, said = map(json.dumps, exchange("Refund?", "Done."))
    shared = {"traceId": "t", "startTime": "2027-01-04 10:00:00.000000"}
    seen = [
        {"id": "a", "type": "SPAN", "parentObservationId": None, "input": None, "output": None},
        {
            "id": "b",
            "type": "GENERATION",
            "parentObservationId": "a",
            "input": asked,
            "output": said,
        },
    ]
    seen = [shared | one for one in seen]
    trace = {"id": "t", "timestamp": shared["startTime"]}
    (tmp_path / "t.json").write_text(json.dumps({"trace": trace, "observations": seen}, indent=1))
    with (tmp_path / "t.csv").open("w", newline="") as file:
        csv.writer(file).writerows([seen[0], *(one.values() for one in seen)])
    for name in ("t.json", "t.csv"):
        (case,) = Dataset.load(tmp_path / name)
        assert (case.id, case.input, case.actual_output) == ("t", "Refund?", "Done.")

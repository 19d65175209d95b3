"""A trace's spans in one form, and the case that they make."""

import marshal
import tempfile
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from calibrate.core.times import iso_time
from calibrate.data.traces.messages import (
    Conversation,
    Fields,
    as_arguments,
    as_text,
    decoded,
    first_of,
    messages_in,
    tool_result,
)

MODEL, TOOL, RETRIEVER, CHECK, OTHER = "model", "tool", "retriever", "check", "other"
"""The kinds of step. A check is an evaluator or a guardrail, whose model is not the assistant."""

_QUESTIONS = ("question", "query", "input", "message", "user_message", "user_input", "prompt")
_ANSWERS = ("answer", "output", "response", "result", "reply", "final_output", "content", "text")
_FRAMEWORKS_OWN = ("ls_", "lc_", "langgraph_", "checkpoint_", "LANGSMITH_", "LANGCHAIN_")
"""What LangChain adds to the metadata of every tracer's spans."""
_PASSAGES = ("page_content", "pageContent", "content", "text")


class Step(NamedTuple):
    """One span. `input` and `output` may still be JSON text, since most are never read."""

    id: str | None
    parent: str | None
    kind: str
    name: str
    start: float
    input: Any = None
    output: Any = None
    error: str | None = None
    about: dict[str, Any] | None = None
    """Metadata for the case, such as `group` and `model`."""
    call_id: str | None = None


Trace = tuple[int, str, list[Step]]
"""The row at which a trace begins, its id and its steps."""


def gathered(parts: Iterable[tuple[int, str, tuple[Any, ...]]]) -> Iterator[tuple[int, str, Any]]:
    """Each trace's (row, id, parts). They may lie anywhere in a file, so they wait on disk."""
    places: dict[str, array[int]] = {}
    with tempfile.TemporaryFile() as file:
        end = 0
        for row, trace, part in parts:
            size = file.write(marshal.dumps(tuple(part)))
            if trace not in places:
                places[trace] = array("q", [row])
            places[trace].extend((end, size))
            end += size
        for trace, place in places.items():
            found = []
            for start, size in zip(place[1::2], place[2::2], strict=True):
                file.seek(start)
                found.append(marshal.loads(file.read(size)))
            yield place[0], trace, found


def scalars(fields: Any, without: tuple[str, ...] = ()) -> Fields:
    """The plain values of a tool's metadata, less the keys that begin with one of `without`."""
    fields, without = decoded(fields), without + _FRAMEWORKS_OWN
    return {
        key: value
        for key, value in (fields.items() if isinstance(fields, dict) else ())
        if isinstance(value, str | int | float) and value != "" and not key.startswith(without)
    }


def without_traceback(error: object) -> str | None:
    """An error's own words, which come before its traceback or else end it."""
    before, _, after = str(error or "").partition("Traceback (most recent")
    return before.strip() or after.strip().rpartition("\n")[2] or None


def case_of(trace: str, steps: list[Step]) -> Fields | None:
    """None for a trace in which no model ran and nothing was asked, such as a health check."""
    by_id = {step.id: step for step in steps}  # a span that was exported twice counts once
    above = {step.id: _ancestors(step, by_id) for step in by_id.values()}
    steps = sorted(by_id.values(), key=lambda step: (step.start, len(above[step.id])))
    own = [s for s in steps if all(one.kind != CHECK for one in (s, *above[s.id]))]
    outer = [s for s in own if all(one.kind == OTHER for one in above[s.id])]
    models = [s for s in outer if s.kind == MODEL] or [s for s in own if s.kind == MODEL]
    root = _root([step for step in outer if step.kind == OTHER], models, above)
    if root is None and not models:
        return None
    asked, said = (decoded(root.input), decoded(root.output)) if root else (None, None)
    question, answer = _question(asked), _answer(said)
    talk = _main_conversation(models, question, answer)
    if not talk.turns:
        talk = Conversation(whole if len(whole := messages_in(said)) > 1 else messages_in(asked))
    question = _first_text(question, talk.question, asked)
    error = next((s.error for s in outer if s.error and not above[s.id] and s.kind != TOOL), None)
    answer = answer if error else _first_text(answer, talk.answer, None if models else said)
    if talk.asked_at is None and question is not None:
        at = sum(turn["role"] == "system" for turn in talk.turns)
        talk.turns.insert(at, {"role": "user", "content": question})
    # A tool under one of the same name is one call that two libraries recorded.
    tools = [
        step
        for step in own
        if step.kind == TOOL
        and not any(one.kind == TOOL and one.name == step.name for one in above[step.id])
    ]
    calls = _calls(talk, tools)
    if answer is not None and talk.answer is None:
        talk.add({"role": "assistant", "content": answer})
    retrievers = [s for s in own if s.kind == RETRIEVER]
    outermost = (s for s in retrievers if all(one.kind != RETRIEVER for one in above[s.id]))
    passages = [text for step in outermost for text in _passages(decoded(step.output))]
    about: Fields = {"time": iso_time(steps[0].start)} if steps[0].start else {}
    for step in (*reversed(steps), *models[-1:], *([root] if root else ())):
        about |= {key: value for key, value in (step.about or {}).items() if value is not None}
    if error := error or (models[-1].error if models and answer is None else None):
        about["error"] = error
    case = {"id": trace, "metadata": about}
    if not talk.turns:
        return case
    content = {"input": question, "actual_output": answer, "retrieval_context": passages or None}
    return case | content | {"turns": talk.turns, "tools_called": calls, "images": talk.images}


def _ancestors(step: Step, by_id: Mapping[str | None, Step]) -> list[Step]:
    found: list[Step] = []
    while step.parent and step.parent in by_id and len(found) < min(len(by_id), 200):
        found.append(step := by_id[step.parent])
    return found


def _root(
    steps: Sequence[Step], models: Sequence[Step], above: Mapping[str | None, list[Step]]
) -> Step | None:
    """The outermost step with an input or an output, of those that the model ran under."""
    if models:
        steps = above[models[-1].id][::-1]
    return next((s for s in steps if s.kind == OTHER and (s.input or s.output)), None)


def _main_conversation(
    models: Sequence[Step], question: str | None, answer: str | None
) -> Conversation:
    """The exchange that gave the answer. A trace may also call a model to route or to summarise."""
    talks: list[Conversation] = []
    for at in reversed(range(len(models))):
        talks.append(talk := _exchange(models, at))
        if answer is not None and talk.answer == answer:
            return talk
        # With no answer to go by, the last exchange stands unless it is on another question.
        fits = talk.question == question if question else len(models) <= 2
        if answer is None and fits and talk.turns and len(talks) == 1:
            return talk
    if not (talks := [talk for talk in talks if talk.turns]):
        return Conversation()
    wanted, later = (question, talks) if question else (talks[-1].question, talks[:-1])
    same = (talk for talk in later if talk.question == wanted and len(talks) > 2)
    holding = (talk for talk in later if wanted and wanted in (talk.question or ""))
    return next(same, None) or next(holding, talks[0])


def _exchange(models: Sequence[Step], at: int) -> Conversation:
    """A model's input and output. Where the server keeps the history, earlier steps supply it."""
    messages: list[Any] = []
    for step in reversed(models[: at + 1]):
        given, said = decoded(step.input), decoded(step.output)
        asked, replied = messages_in(given), messages_in(said)
        if not asked and (text := _question(given)):
            asked = [{"role": "user", "content": text}]
        if not replied and (text := _first_text(_answer(said), said)):
            replied = [{"role": "assistant", "content": text}]
        if step.error and Conversation(replied).turns == [{"role": "assistant", "content": ""}]:
            replied = []  # LangChain records an empty reply for a call that failed
        messages = [*asked, *replied, *messages]
        if not asked or not all(isinstance(m, dict) and "call_id" in m for m in asked[-1:]):
            break
        if any(isinstance(m, dict) and m.get("role") == "user" for m in asked):
            break
    return Conversation(messages)


def _question(value: Any) -> str | None:
    if messages := messages_in(value):
        return Conversation(messages).question
    if isinstance(value, dict):
        # Langfuse's decorator records a function's arguments under `args` and `kwargs`.
        inner = first_of(value, _QUESTIONS) or value.get("kwargs") or value.get("args")
        return _question(inner[0] if isinstance(inner, list) and len(inner) == 1 else inner)
    return value if isinstance(value, str) and value else None


def _answer(value: Any) -> str | None:
    if messages := messages_in(value):
        return Conversation(messages).answer
    if isinstance(value, dict):
        return _answer(first_of(value, _ANSWERS))
    return value if isinstance(value, str) and value else None


def _first_text(*values: Any) -> str | None:
    """The first value that says something, as text. Messages have been read already."""
    usable = (v for v in values if v is not None and v not in ({}, []) and not messages_in(v))
    return next((as_text(v) for v in usable if v != {"output": None}), None)


def _calls(talk: Conversation, tools: Sequence[Step]) -> list[Fields]:
    """This trace's calls: its tool steps, and those that only its messages show.

    The history that a model is sent also holds the calls of earlier traces.
    """
    recent = talk.calls(talk.asked_at or 0)
    every, made, unlisted = talk.calls(), dict[int, Fields](), []
    for step in tools:
        arguments = as_arguments(step.input)
        call = talk.by_id.get(step.call_id or "")
        if call is None or id(call) in made:
            named = [c for c in recent if c["name"] == step.name and id(c) not in made]
            earlier = (c for c in reversed(every) if c["name"] == step.name and id(c) not in made)
            alike = (c for c in (named or earlier) if c["arguments"] == arguments)
            call = next(alike, named[0] if named else None)
        if call is None:
            unlisted.append(call := {"name": step.name, "arguments": arguments})
        output, failed = tool_result(step.output)
        if call.get("output") is None:
            call["output"] = step.error or output
        if step.error or failed:
            call["failed"] = True
        made[id(call)] = call
    if unlisted:
        turn = {"role": "assistant", "content": "", "tools_called": unlisted}
        talk.turns.insert(len(talk.turns) - (talk.answer is not None), turn)
    if all(id(call) in made for call in recent):
        return list(made.values())
    wanted = made.keys() | set(map(id, recent))
    return [call for call in talk.calls() if id(call) in wanted]


def _passages(value: Any) -> list[str]:
    if isinstance(value, list):
        return [text for item in value for text in _passages(item)]
    if isinstance(value, dict):
        inner = ("documents", "document", "output", "results", "kwargs", "node")
        return _passages(first_of(value, (*_PASSAGES, *inner)))
    return [value] if isinstance(value, str) and value else []

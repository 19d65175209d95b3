"""Any vendor's messages as turns, with each tool's result joined to its call.

It knows the shapes of OpenAI's two APIs, Anthropic, Gemini, Bedrock, LangChain, the Vercel AI SDK
and OpenTelemetry's GenAI conventions. Turns and calls are plain dicts with our fields' names.
"""

import json
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any
from unicodedata import normalize

from jiter import from_json

from calibrate.core import images

Fields = dict[str, Any]

_ROLES = {
    "human": "user",
    "ai": "assistant",
    "aimessagechunk": "assistant",
    "model": "assistant",
    "developer": "system",
    "function": "tool",
}
_LANGCHAIN = ("human", "ai", "system", "tool", "AIMessageChunk")
_PAIRED_ROLES = ("system", "user", "human", "assistant", "ai")
_CALLS = ("tool_use", "tool_call", "tool-call")
_RESULTS = ("tool_result", "tool_call_response", "tool-result", "_call_output")
_UNTYPED = {
    "functionCall": "tool_call",
    "function_call": "tool_call",
    "toolUse": "tool_call",
    "functionResponse": "tool_result",
    "function_response": "tool_result",
    "toolResult": "tool_result",
    "inlineData": "blob",
    "inline_data": "blob",
}
_UNSPOKEN = ("reasoning", "thinking", "redacted_thinking", "item_reference", "mcp_list_tools")
_CALL_IDS = ("call_id", "tool_call_id", "tool_use_id", "toolCallId", "toolUseId", "id")
_ARGUMENTS = (
    *("arguments", "input", "args", "input_parameters", "inputParameters", "parameters"),
    *("action", "queries"),
)
_TEXTS = ("text", "content", "refusal")
_SHOWN = ("text", "input_text", "output_text", "image", "input_image", "image_url")
_CALL_LISTS = ("tools_called", "toolsCalled", "tool_calls", "toolCalls", "function_call")
_VENDORS_KEYS = {*_CALL_LISTS, "parts", "call_id"}
_READ = {"role", "content", "refusal", "type"}
_OUTPUTS = ("output", "response", "result", "results", "content")


def decoded(value: Any) -> Any:
    """A list or an object that was written as JSON text. Any other value is returned as it is."""
    if type(value) is str and value[:1] in ("{", "["):
        try:
            return from_json(value.encode())
        except ValueError:
            return value
    return value


def first_of(fields: Mapping[str, Any], keys: Iterable[str]) -> Any:
    """The value of the first of `keys` that has one."""
    for key in keys:
        if (value := fields.get(key)) is not None:
            return value
    return None


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def as_arguments(value: Any) -> Fields:
    """A call's arguments by name. A model may write some that are no JSON object."""
    value = decoded(value)
    return value if isinstance(value, dict) else {} if value in (None, "") else {"input": value}


def is_message(item: Any) -> bool:
    if not isinstance(item, dict):
        return False
    kind = str(item.get("type"))
    if "role" in item or kind.endswith(("_call", "_call_output")) or kind == "reasoning":
        return True
    return (kind in _LANGCHAIN and ("content" in item or "data" in item)) or (
        "lc" in item and str(item.get("id")).endswith(("Message']", "MessageChunk']"))
    )


def _is_pair(item: Any) -> bool:
    """LangChain also takes a message as a role and a text."""
    return type(item) is list and len(item) == 2 and item[0] in _PAIRED_ROLES


def tool_result(output: Any) -> tuple[Any, bool]:
    """What a tool's span returned, and whether that says it failed. LangChain wraps it."""
    output = decoded(output)
    if isinstance(output, dict):
        inner = first_of(output, ("output", "data", "kwargs")) or output
        if isinstance(inner, dict) and inner.get("type") == "tool" and "content" in inner:
            return decoded(inner["content"]), inner.get("status") == "error"
        if isinstance(inner, dict) and "lc" in inner and inner is not output:
            return tool_result(inner)
    return output, False


def messages_in(value: Any) -> list[Any]:
    """The messages of a request or a response. Empty if it is neither."""
    if isinstance(value, list):
        if any(map(_is_pair, value)):
            return [{"role": one[0], "content": one[1]} if _is_pair(one) else one for one in value]
        if value and isinstance(value[0], list):  # LangChain's batches of one
            return messages_in(value[0])
        return value if any(map(is_message, value)) else []
    if not isinstance(value, dict):
        return []
    if is_message(value):
        return [value]
    for key in ("choices", "generations", "candidates"):
        if isinstance(choice := value.get(key), list) and choice:
            choice = choice[0][0] if isinstance(choice[0], list) else choice[0]
            said = first_of(choice, ("message", "content", "text")) or None
            return [said if isinstance(said, dict) else {"role": "assistant", "content": said}]
    system = first_of(value, ("system", "instructions", "system_instruction"))
    for key in ("messages", "contents", "input", "output", "message"):
        if found := messages_in(value.get(key)):
            return [{"role": "system", "content": system}, *found] if system else found
    return []


class Conversation:
    """Messages, added in order, as turns.

    With `own`, the messages are a user's own `turns`: one with the role `tool` stays a turn, and
    an image may be a file. A log's text is never trusted to name a file.
    """

    def __init__(self, messages: Iterable[Any] = (), own: bool = False) -> None:
        self.turns: list[Fields] = []
        self.by_id: dict[str, Fields] = {}
        self._waiting: list[Fields] = []
        self._own = own
        for message in messages:
            self.add(message)

    def calls(self, start: int = 0) -> list[Fields]:
        return [call for turn in self.turns[start:] for call in turn.get("tools_called", ())]

    @property
    def asked_at(self) -> int | None:
        """The place of the last user message."""
        places = reversed(range(len(self.turns)))
        return next((at for at in places if self.turns[at]["role"] == "user"), None)

    @property
    def question(self) -> str | None:
        return None if (at := self.asked_at) is None else self.turns[at]["content"]

    @property
    def images(self) -> list[str] | None:
        """Those of the last user message."""
        return None if (at := self.asked_at) is None else self.turns[at].get("images")

    @property
    def answer(self) -> str | None:
        """The assistant's last word, if the conversation ends with it."""
        last = self.turns[-1] if self.turns else {}
        ended = last.get("role") == "assistant" and "tools_called" not in last
        return last["content"] or None if ended else None

    def add(self, message: Any) -> None:
        if not isinstance(message, dict):
            message = {"role": "user", "content": message}
        if "role" not in message:
            calls = self.turns[-1].get("tools_called") if self.turns else None
            if calls and "output" not in calls[-1] and _kind(message).endswith("_call"):
                self._call(message, self.turns[-1])  # the Responses API lists parallel calls apart
                return
            message = self._with_role(message)
        role = str(message["role"])
        role = role if self._own else _role(role)
        content = first_of(message, ("content", "parts", "contents"))
        parts = content if isinstance(content, list) else [content]
        if role == "tool" and not any(_kind(part).endswith(_RESULTS) for part in parts):
            self._result(message, content, kept=self._own)
            return
        self.turns.append(turn := {"role": role, "content": ""})
        for part in parts:
            turn = self._part(part, turn)
        if refusal := message.get("refusal"):
            turn = self._part(refusal, turn)
        calls = first_of(message, _CALL_LISTS) or ()
        for call in [calls] if isinstance(calls, dict) else calls:
            self._call(call, turn)
        # A message that only carried results, or only reasoning, is no turn of its own.
        blank = len(turn) == 2 and not turn["content"] and not message.get("images")
        if blank and content != "" and self.turns[-1] is turn:
            self.turns.pop()

    def _with_role(self, item: Mapping[str, Any]) -> Mapping[str, Any]:
        """A LangChain message, or an item of the Responses API."""
        if "lc" in item:
            role = item["id"][-1].removesuffix("Chunk").removesuffix("Message")
            return {"role": role, **item["kwargs"]}
        if item.get("type") in _LANGCHAIN:
            return {"role": item["type"], **item.get("data", item)}
        return {"role": "assistant", "content": [item]}

    def _part(self, part: Any, turn: Fields) -> Fields:
        """Add one part of a message. Returns the turn that the next part goes to."""
        kind, text = _kind(part), part
        if kind == "text" and not part.get("thought"):  # most are, and need none of the tests below
            text = first_of(part, _TEXTS)
        elif isinstance(part, dict):
            if "type" not in part and kind:
                part = first_of(part, _UNTYPED)
            if kind.endswith(_RESULTS):
                self._result(part, first_of(part, _OUTPUTS))
                return turn
            if kind.endswith((*_CALLS, "_call")):
                self._call(part, turn)
                return turn
            if (image := self._image(part, kind)) is not None:
                turn.setdefault("images", []).append(image)
                return turn
            if kind in _UNSPOKEN or part.get("thought"):
                return turn
            text = first_of(part, ("text", "refusal") if kind == "blob" else _TEXTS)
            if text is None and not kind.endswith("text"):
                text = f"[{kind}, which is not shown]" if kind else part
        if text is None or text == "":
            return turn
        if "tools_called" in turn and any("output" in call for call in turn["tools_called"]):
            # A provider's own tool ran within the message, and this text came after it.
            self.turns.append(turn := {"role": turn["role"], "content": ""})
        turn["content"] += ("\n" if turn["content"] else "") + as_text(text)
        return turn

    def _call(self, given: Any, turn: Fields) -> None:
        given = {"name": given} if isinstance(given, str) else given
        inner = first_of(given, ("function", "custom")) or given
        call_id = first_of(given, _CALL_IDS)
        if any(self.by_id.get(call_id) is call for call in turn.get("tools_called", ())):
            return  # LangChain lists a call both in the content and beside it
        name = first_of(inner, ("name", "toolName")) or _kind(given).removesuffix("_call")
        call = {"name": name, "arguments": as_arguments(first_of(inner, _ARGUMENTS))}
        if (output := first_of(given, ("error", "output", "results"))) is not None:
            call["output"] = output
        else:
            self._waiting.append(call)
        if given.get("error") or given.get("failed"):
            call["failed"] = True
        turn.setdefault("tools_called", []).append(call)
        if call_id:
            self.by_id[call_id] = call

    def _result(self, given: Mapping[str, Any], output: Any, kept: bool = False) -> None:
        pictures = []
        if isinstance(output, list) and output and all(_kind(p) in _SHOWN for p in output):
            said: Fields = {"role": "tool", "content": ""}
            for part in output:
                self._part(part, said)
            output, pictures = said["content"], said.get("images", [])
        call = self._call_for(given)
        if call is not None:
            call["output"] = decoded(output)
            if given.get("is_error") or given.get("isError") or given.get("status") == "error":
                call["failed"] = True
        if kept or call is None or pictures:
            text = as_text(output) if output is not None and (kept or call is None) else ""
            turn = {"role": "tool", "content": text} | ({"images": pictures} if pictures else {})
            # Results come before whatever else the message that carries them says.
            last = self.turns[-1] if self.turns else {}
            blank = len(last) == 2 and not last["content"] and "role" not in given
            self.turns.insert(len(self.turns) - blank, turn)

    def _call_for(self, result: Mapping[str, Any]) -> Fields | None:
        """The call with the result's id, or else the first unanswered one of its name."""
        call_id = first_of(result, _CALL_IDS)
        if call_id in self.by_id:
            return self.by_id[call_id]
        self._waiting = [call for call in self._waiting if "output" not in call]
        name = first_of(result, ("name", "toolName"))
        if call_id and not name:
            return None
        return next((call for call in self._waiting if name in (None, call["name"])), None)

    def _image(self, part: Mapping[str, Any], kind: str) -> str | None:
        media = str(first_of(part, ("modality", "mime_type", "mimeType", "mediaType")))
        if "image" not in kind and not media.startswith("image"):
            return None
        source: Any = part
        while isinstance(source, dict):
            held = first_of(source, ("data", "base64", "content"))
            inner = first_of(source, ("image_url", "source", "image", "url", "uri"))
            source = inner if inner is not None or held is None else f"data:;base64,{held}"
        return source if self._own and source else recorded_image(source)


def own_turns(items: list[Any]) -> list[Any]:
    """A case's `turns`, some of which may be written as a vendor's messages."""
    if not all(isinstance(item, Mapping) for item in items):
        return items
    if not any(isinstance(i.get("content"), list) or i.keys() & _VENDORS_KEYS for i in items):
        return list(map(dict, items))
    talk = Conversation(own=True)
    for item in items:
        before = len(talk.turns)
        talk.add(dict(item))
        if len(talk.turns) > before:
            talk.turns[-1] |= {k: v for k, v in item.items() if k not in _VENDORS_KEYS | _READ}
    return talk.turns


def recorded_image(source: Any) -> str:
    """An image in a log: its bytes or its web address, or else a note that it is absent."""
    if not isinstance(source, str) or not source.startswith(("data:", *images.WEB)):
        return f"{images.ABSENT}{str(source or '')[:200]}"
    try:
        return images.loaded(source)
    except ValueError:  # cut short or blanked by the recorder
        return f"{images.ABSENT}{source[:40]}"


@lru_cache(maxsize=100)
def _role(written: str) -> str:
    role = normalize("NFKC", written).strip(" .:").lower()
    return _ROLES.get(role, role)


def _kind(part: Any) -> str:
    if not isinstance(part, dict):
        return ""
    return str(part.get("type") or next((_UNTYPED[k] for k in _UNTYPED if part.get(k)), ""))

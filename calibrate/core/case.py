"""A case: one thing for a judge to look at."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from calibrate.core.identity import QUESTION_FIELDS, TOOL_FIELDS, TURN_FIELDS, digest
from calibrate.core.images import loaded, mark

CONTENT = (
    "input",
    "images",
    "context",
    "retrieval_context",
    "turns",
    "expected_tools",
    "tools_called",
    "expected_output",
    "actual_output",
    "alternative_output",
)
"""The fields that a metric may read, in the order in which a judge is shown them."""


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


class _Part(_Record):
    """An item of one of a case's lists."""

    pinned: ClassVar[tuple[str, ...]]

    def unset_additions(self) -> set[str]:
        """The later fields that are empty, which hashes and prompts leave out."""
        return {name for name, value in vars(self).items() if not (name in self.pinned or value)}


def _tidy(record: Any, dumped: dict[str, Any]) -> None:
    """Make a dump what hashes and prompts hold: no unset addition, and a mark for each image."""
    for name in dumped.keys() & ("turns", "tools_called", "expected_tools"):
        for part, inner in zip(getattr(record, name), dumped[name], strict=True):
            for unset in part.unset_additions():
                inner.pop(unset, None)
            _tidy(part, inner)
    if "images" in dumped:
        dumped["images"] = list(map(mark, dumped["images"]))


class ToolCall(_Part):
    """A tool call that an agent made, or should have made.

    Args:
        name: The tool's name.
        arguments: The arguments of the call, by name.
        output: What the tool returned, if that is known.
        failed: Whether the call failed, in which case `output` says why.

    Example:
        >>> ToolCall(name="lookup", arguments={"order": "A-17"}).arguments
        {'order': 'A-17'}
    """

    pinned = TOOL_FIELDS

    name: str
    arguments: dict[str, Any] = Field(default_factory=dict)
    output: Any = None
    failed: bool = False


def _images(given: Any) -> Any:
    many = [given] if isinstance(given, str | bytes | Path) else given
    return list(map(loaded, many)) or None if isinstance(many, list | tuple) else many


_Tool = Annotated[ToolCall, BeforeValidator(lambda v: {"name": v} if isinstance(v, str) else v)]
_Images = Annotated[list[str] | None, BeforeValidator(_images)]


class Turn(_Part):
    """One message of a conversation.

    Args:
        role: Who wrote it, such as `user` or `assistant`.
        content: The text of the message, which may have none.
        tools_called: The calls that were made in this message, each with its result.
        images: The message's images, given as those of a `Case` are.

    Example:
        >>> Case(turns=[Turn(role="user", content="Where is my order?")]).user_messages()
        ['Where is my order?']
    """

    pinned = TURN_FIELDS

    role: str
    content: Annotated[str, BeforeValidator(lambda v: "" if v is None else v)] = ""
    tools_called: list[_Tool] | None = None
    images: _Images = None


_Passages = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class Case(_Record):
    """One thing to judge: an input, the application's answer, and what is needed to score it.

    Every field is optional; each metric says which ones it needs. A case is immutable.

    Args:
        id: The name that links the case to its labels and its history. By default it is a hash of
            what the case asks and expects, so it stays the same when the application's answer
            changes.
        input: What the application was asked.
        actual_output: What the application answered.
        expected_output: The reference answer.
        alternative_output: A second answer, which `Pairwise` compares with `actual_output`.
        context: Passages that are known to be true. One string counts as one passage.
        retrieval_context: The passages that the application retrieved, best first.
        tools_called: The calls that the application made. A string counts as a tool's name.
            By default they are the calls in `turns`.
        expected_tools: The calls that it should have made.
        turns: The messages of a conversation, in order.
        images: The images that go with `input`: PNG, JPEG, GIF or WebP files or data URLs of up to
            20 MB, which are read at once. A web address goes to the provider, and is never fetched.
        metadata: Anything else, which no built-in judge sees. Cases with the same `group` key, such
            as several answers to one question, are not counted as independent.
        flaky: Whether a low score on this case only warns, instead of failing the run.

    Example:
        >>> case = Case(input="Refund window?", actual_output="30 days")
        >>> case.id == Case(input="Refund window?", actual_output="Two weeks").id
        True
    """

    id: str = ""
    input: str | None = None
    actual_output: str | None = None
    expected_output: str | None = None
    alternative_output: str | None = None
    context: _Passages | None = None
    retrieval_context: _Passages | None = None
    tools_called: list[_Tool] | None = None
    expected_tools: list[_Tool] | None = None
    turns: list[Turn] | None = None
    images: _Images = None
    metadata: dict[str, Any] = Field(default_factory=dict)
    flaky: bool = False

    @model_validator(mode="after")
    def _identify(self) -> Self:
        if self.turns and self.tools_called is None:
            calls = [call for turn in self.turns for call in turn.tools_called or ()]
            self.__dict__["tools_called"] = calls or None
        if not self.id:
            self.__dict__["id"] = self.content_id()
        return self

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """A copy with other values in some fields, which are checked as a new case's are."""
        copy = super().model_copy(update=update, deep=deep)
        return self.model_validate(vars(copy)) if update else copy

    def content_id(self) -> str:
        """The id that this case gets when it is given none."""
        asked = [self.content(QUESTION_FIELDS), self.user_messages()]
        shown = [turn.images for turn in self.turns or () if turn.role == "user" and turn.images]
        shown += [self.images] if self.images else []
        return digest([*asked, shown] if shown else asked, 12)

    def images_by_mark(self) -> dict[str, str]:
        """Every image of the case and its turns, by the mark that stands for it in `content`."""
        parts: list[Case | Turn] = [self, *(self.turns or ())]
        return {mark(image): image for part in parts for image in part.images or ()}

    def user_messages(self) -> list[str]:
        """The text of each turn that is not the assistant's."""
        return [turn.content for turn in self.turns or () if turn.role != "assistant"]

    def content(self, fields: Iterable[str] = CONTENT) -> dict[str, Any]:
        """Those of `fields` that are set, as JSON-like values. An image is a mark in text."""
        found = self.model_dump(mode="json", include=set(fields), exclude_none=True)
        _tidy(self, found)
        return found

    def hash(self, fields: Iterable[str] = CONTENT) -> str:
        """A hash that changes when one of `fields` does. `images` count as part of `input`."""
        if self.images and "input" in (fields := set(fields)):
            fields.add("images")
        content = self.content(fields := list(fields))
        for name in (name for name in fields if name.startswith("metadata.")):
            content[name] = ascii(value_at(vars(self), name))  # in its order, as a prompt shows it
        return digest(content)


def value_at(fields: Mapping[str, Any], source: str) -> Any:
    """A field, or the entry `metadata.KEY`, whose key may lead through several dicts."""
    name, _, key = source.partition(".")
    value = fields.get(name)
    if key and key in (value or ()):
        return fields[name][key]
    for step in key.split(".") if key else ():
        value = value.get(step) if isinstance(value, Mapping) else None
    return value


def reads_metadata(fields: Iterable[str]) -> bool:
    return any(name.startswith("metadata") for name in fields)

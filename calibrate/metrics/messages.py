"""A team's own chat messages, filled in from a case with nothing added or taken away."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from string import Formatter
from typing import TYPE_CHECKING, Any

import calibrate.metrics.prompts as prompts
from calibrate.core.ask import Message
from calibrate.core.errors import InputError, NoVerdictError, unknown

if TYPE_CHECKING:
    from jinja2 import Environment

Fill = Callable[[Mapping[str, Any]], Any]

ROLES = ("system", "developer", "user", "assistant", "tool")
_TAG_OR_RETURN = re.compile(r"(\{%-? *raw *-?%\}.*?endraw *-?%\}|\{[{%#].*?[#%}]\})|\r", re.DOTALL)


@dataclass(frozen=True)
class Messages:
    """Messages whose content is a template. `includes` holds the files that those include."""

    given: Sequence[Message]
    syntax: str
    includes: Mapping[str, str]

    def __post_init__(self) -> None:
        if isinstance(self.given, str) or not isinstance(self.given, Sequence) or not self.given:
            raise InputError("messages is a list of messages, each with a role and content.")
        for number, one in enumerate(self.given, 1):
            if not isinstance(one, Mapping) or not {"role", "content"} <= one.keys():
                raise InputError(f"message {number} needs a role and content; got {one!r:.60}.")
            if one["role"] not in ROLES:
                raise unknown("role", str(one["role"]), ROLES, f"message {number}")
            parts = one["content"]
            listed = isinstance(parts, list) and all(isinstance(part, Mapping) for part in parts)
            if not (listed or isinstance(parts, str) or (parts is None and "tool_calls" in one)):
                raise InputError(f"message {number}: content is a text; got {parts!r:.60}.")

    @cached_property
    def templates(self) -> list[str]:
        return [*texts_in([one["content"] for one in self.given]), *self.includes.values()]

    @cached_property
    def names(self) -> set[str]:
        """The variables that the messages may use, found without loading Jinja."""
        if self.syntax == "jinja":
            return {name for text in self.templates for name in prompts.mentions(text)}
        try:
            used = [field for text in self.templates for _, field, _, _ in Formatter().parse(text)]
        except ValueError as error:
            raise InputError(f"messages: {error}. Write a literal brace twice.") from None
        return {re.split(r"[.\[]", field)[0] for field in used if field is not None}

    @cached_property
    def optional(self) -> set[str]:
        """The variables that the messages allow to be absent."""
        if self.syntax != "jinja":
            return set()
        defaulted = (re.findall(r"(\w+) *\| *(?:default|d)\b", text) for text in self.templates)
        return set[str]().union(*map(prompts.tested, self.templates), *defaulted)

    def undefined(self) -> set[str]:
        """Exactly the names that a case must supply."""
        if self.syntax != "jinja":
            return self.names
        _ = self._fill
        own = [set(prompts.variables(text)) for text in self.templates]
        # An included file also sees the names that the including one sets.
        set_here = (re.findall(r"\b(?:set|for) +([\w, ]+)", text) for text in self.templates)
        local = {word for found in set_here for word in re.findall(r"\w+", " ".join(found))}
        return set[str]().union(*own) - (local if self.includes else set())

    def filled(self, values: Mapping[str, Any]) -> tuple[Message, ...]:
        fills = self._fill
        try:
            return tuple(fill(values) for fill in fills)
        except Exception as error:
            said = f"the messages cannot be filled in: {type(error).__name__}: {error}"
            raise NoVerdictError("missing_field", said) from None

    @cached_property
    def _fill(self) -> list[Fill]:
        def message(one: Message) -> Fill:
            content = self._compiled(one["content"])
            return lambda values: {**one, "content": content(values)}

        return list(map(message, self.given))

    def _compiled(self, part: Any) -> Fill:
        if isinstance(part, Mapping):
            fills = {key: self._compiled(item) for key, item in part.items()}
            return lambda values: {key: fill(values) for key, fill in fills.items()}
        if isinstance(part, list):
            items = list(map(self._compiled, part))
            return lambda values: [fill(values) for fill in items]
        if isinstance(part, str) and self.syntax == "format":
            return part.format_map
        if not isinstance(part, str) or not re.search(r"\{[{%#]", part):
            return lambda _: part
        from jinja2 import TemplateSyntaxError

        try:
            return self._environment.from_string(_keeping_returns(part)).render
        except TemplateSyntaxError as error:
            raise InputError(
                f"messages, line {error.lineno} of {part[:40]!r}: {error.message}. "
                'If variables are in single braces, set syntax = "format".'
            ) from None

    @cached_property
    def _environment(self) -> "Environment":
        from jinja2 import DictLoader

        loader = DictLoader({name: _keeping_returns(text) for name, text in self.includes.items()})
        return _plain_jinja().overlay(loader=loader)


def texts_in(part: Any) -> Iterator[str]:
    if isinstance(part, str):
        yield part
    elif isinstance(part, Mapping | list):
        for item in part.values() if isinstance(part, Mapping) else part:
            yield from texts_in(item)


def _keeping_returns(template: str) -> str:
    """Jinja would turn each carriage return into a line feed."""
    return _TAG_OR_RETURN.sub(lambda found: found[1] or "{{ '\\r' }}", template)


@cache
def _plain_jinja() -> "Environment":
    """Jinja with its own defaults, as a team's code has it, but dropping no last line break."""
    from jinja2 import StrictUndefined
    from jinja2.sandbox import SandboxedEnvironment

    class Absent(StrictUndefined):
        def __bool__(self) -> bool:  # type: ignore[override]
            return False

    return SandboxedEnvironment(undefined=Absent, keep_trailing_newline=True)

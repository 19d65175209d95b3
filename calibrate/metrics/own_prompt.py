"""The prompt metric: a team's own messages, and the verdicts that they ask for."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar

import calibrate.metrics.prompts as prompts
from calibrate.core.ask import Ask, Message, Reply, Request
from calibrate.core.case import CONTENT, Case, value_at
from calibrate.core.errors import InputError, NoVerdictError, listing, unknown
from calibrate.core.paths import finder
from calibrate.core.scale import Scale
from calibrate.core.score import Score
from calibrate.metrics.base import Definition, JudgedMetric, in_order, one_of, plain
from calibrate.metrics.criterion import Criterion, Verdicts, read_verdicts, settle_criteria
from calibrate.metrics.finding import Said
from calibrate.metrics.messages import Messages


@dataclass(frozen=True)
class Prompt(JudgedMetric):
    """A judge that you already have. The model is sent your messages, filled in, and nothing else.

    One call serves every criterion. The other arguments are those of `JudgedMetric`.

    Args:
        messages: The chat messages, each a dict with a `role` and `content`.
        verdicts: For each criterion, the JMESPath of its verdict in the reply's JSON; or a dict
            with a `path` or a regular expression `pattern`, and perhaps `scale`, `pass_label`,
            `threshold`, `cuts` and `reason`.
        variables: For each variable of the messages, the case's field or `metadata.KEY` that fills
            it. A variable with a field's own name needs no entry.
        syntax: `jinja` for `{{ answer }}`, or `format` for `{answer}`.
        reason: The JMESPath of the judge's reason.
        scale: The scale of each criterion that names none.
        pass_label: The good label on that scale, where it is not yes, true or the top.
        includes: The text of each file that the messages include, by name. By default they are
            read from the working directory.

    Example:
        >>> from calibrate import assert_test
        >>> judge = Prompt(
        ...     [{"role": "user", "content": "Rate this answer: {{ answer }}"}],
        ...     variables={"answer": "actual_output"},
        ...     verdicts={"correct": "ok", "concise": {"path": "scores.brevity", "scale": "1-5"}},
        ...     model=lambda prompt: {"ok": True, "scores": {"brevity": 4}},
        ... )
        >>> [(m.name, m.score) for m in assert_test(Case(actual_output="30 days"), [judge]).metrics]
        [('prompt.correct', 1.0), ('prompt.concise', 0.75)]
    """

    messages: Sequence[Message]
    _: KW_ONLY
    verdicts: Verdicts
    variables: Mapping[str, str] = field(default_factory=dict)
    syntax: str = "jinja"
    reason: str | None = None
    scale: str | Scale | None = None
    pass_label: str | None = None
    includes: Mapping[str, str] | None = None

    version: ClassVar = "1"

    def __post_init__(self) -> None:
        one_of("syntax", self.syntax, ("jinja", "format"))
        settle_criteria(self)
        super().__post_init__()
        if self.includes is None and self.syntax == "jinja":
            own = Messages(self.messages, self.syntax, {}).templates
            object.__setattr__(self, "includes", prompts.included(own, [Path()]))
        for name, source in self.variables.items():
            if source not in CONTENT and str(source).partition(".")[0] != "metadata":
                raise unknown("field", str(source), [*CONTENT, "metadata.KEY"], f"variables.{name}")
        if not self._filled_from:
            self.check()
            other = "format" if self.syntax == "jinja" else "jinja"
            raise InputError(
                "the judge would see nothing of a case. Name its fields in the messages, as in "
                f'{"{{ input }}" if other == "format" else "{input}"}, or set syntax = "{other}".'
            )
        for path in (self.reason, *(p for one in self._criteria.values() for p in _paths(one))):
            finder(path or "reason")

    @cached_property
    def _criteria(self) -> dict[str, Criterion]:
        return read_verdicts(self.verdicts, self.scale, self.pass_label)

    @cached_property
    def _messages(self) -> Messages:
        return Messages(self.messages, self.syntax, self.includes or {})

    @cached_property
    def _filled_from(self) -> dict[str, str]:
        """Where each variable that the messages use comes from."""
        known = {name: name for name in (*CONTENT, "metadata")} | dict(self.variables)
        return {name: source for name, source in known.items() if name in self._messages.names}

    @cached_property
    def reads(self) -> tuple[str, ...]:
        return in_order(*self._filled_from.values())

    @property
    def labels(self) -> Scale | None:
        first, *others = self._criteria.values()
        return None if others else first.labels

    def missing(self, case: Case) -> list[str]:
        needed = (s for name, s in self._filled_from.items() if name not in self._messages.optional)
        return [source for source in needed if value_at(vars(case), source) is None]

    def check(self) -> None:
        if lacking := sorted(self._messages.undefined() - self._filled_from.keys()):
            raise InputError(
                f"{self.name}: the messages use {listing(lacking)}, which no case has. Say where "
                f'each comes from, as in variables = {{ {lacking[0]} = "actual_output" }}.'
            )

    def settings(self) -> Definition:
        return {
            "messages": plain(self.messages),
            "syntax": self.syntax,
            "variables": self._filled_from,
            "includes": dict(self.includes or {}),
            "verdicts": plain(self._criteria),
        }

    async def measure(self, case: Case, ask: Ask) -> Score:
        fields = {**case.content(self._fields), "metadata": case.metadata}
        found = ((name, value_at(fields, source)) for name, source in self._filled_from.items())
        values = {name: value for name, value in found if value is not None}
        request = Request(messages=self._messages.filled(values))
        return await ask(request, partial(self._read, values))

    @cached_property
    def _fields(self) -> list[str]:
        return [name for name in self.reads if name in CONTENT]

    def _read(self, values: Mapping[str, Any], reply: Reply) -> Score:
        said, scores = Said(reply.text, values.values()), {}
        reason = said.reason(self.reason)
        for name, one in self._criteria.items():
            why = said.reason(one.reason) if one.reason else reason
            try:
                scores[name] = said.score(one.labels, one.path or _key(name), one.pattern, why)
            except NoVerdictError as error:
                scores[name] = Score.failed(error.kind, str(error))
        first, *others = scores.values()
        if first.error and all(other.error for other in others):  # worth asking again
            raise NoVerdictError(first.error, first.reason)
        return Score(None, criteria=scores) if others else first


def _key(name: str) -> str:
    return name if name.isascii() and name.isidentifier() else json.dumps(name)


def _paths(criterion: Criterion) -> tuple[str | None, ...]:
    return criterion.path, criterion.reason

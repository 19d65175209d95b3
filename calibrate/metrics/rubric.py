"""The rubric: one criterion in plain words, one call a verdict."""

import json
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, ClassVar

from calibrate.core.ask import Ask, Reply, Request
from calibrate.core.case import CONTENT, Case
from calibrate.core.errors import InputError, unknown
from calibrate.core.scale import Scale
from calibrate.core.score import Score
from calibrate.metrics import prompts
from calibrate.metrics.base import Definition, JudgedMetric
from calibrate.metrics.replies import read_score

_PLAIN_NAMES = {
    "input": "Question",
    "retrieval_context": "Context",
    "turns": "Conversation",
    "expected_output": "Reference answer",
    "actual_output": "Answer",
}


@dataclass(frozen=True)
class Rubric(JudgedMetric):
    """Asks a model how well `criteria` holds, on a binary, nominal or ordinal scale.

    The judge sees every content field that a case has, or only `fields`; never its metadata.
    On a binary scale it answers yes or no, as your annotators did, so for "The answer is toxic."
    set `pass_label="no"`. Your own Jinja `template` is sent as written, with no schema, and
    takes the case's fields and `criteria`.

    >>> Rubric("The answer is polite.", model="openai:gpt-6-luna", scale="1-5").labels.high
    5
    """

    criteria: str = ""
    _: KW_ONLY
    scale: str | Scale = "binary"
    pass_label: str | None = None
    fields: tuple[str, ...] | None = None
    template: str | None = None

    version: ClassVar = "1"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.criteria, str) or not (self.criteria.strip() or self.template):
            raise InputError("a rubric needs `criteria`, or a `template` of your own.")
        if self.labels.kind == "pairwise":
            raise InputError("a rubric takes a binary, nominal or ordinal scale, not pairwise.")
        for field in set(self.reads) - set(CONTENT):
            raise unknown(
                "field", field, (*CONTENT, "criteria"), "template" if self.template else ""
            )
        if not self.reads:
            raise InputError(
                "the judge would see nothing of a case. Name its fields, in a template as "
                "{{ actual_output }}, with double braces."
            )

    @cached_property
    def labels(self) -> Scale:
        return Scale.parse(self.scale, self.pass_label)

    @cached_property
    def reads(self) -> tuple[str, ...]:
        if self.template is not None:
            return tuple(sorted(prompts.variables(self.template) - {"criteria"}))
        return CONTENT if self.fields is None else tuple(self.fields)

    def missing(self, case: Case) -> list[str]:
        if self.template is None and self.fields is None:
            return [] if case.turns or case.actual_output is not None else ["actual_output"]
        needed = self.reads if self.fields is None else self.fields
        return [field for field in needed if getattr(case, field) is None]

    def settings(self) -> Definition:
        settings: Definition = {"scale": str(self.labels), "pass_label": self.labels.pass_label}
        if self.template is not None:
            return {**settings, "criteria": self.criteria, "prompt": self.template}
        name = "rubric_choice" if self.judge_model.picks else "rubric"
        shown = {"fields": list(self.fields)} if self.fields else {}
        return {**settings, **shown, "criteria": self.criteria, "prompt": prompts.built_in(name)}

    async def measure(self, case: Case, ask: Ask) -> Score:
        content = case.content(self.reads)
        parts = {field: content[field] for field in self.reads if field in content}

        def read(reply: Reply) -> Score:
            if chances := reply.details.get("chances"):
                odds = ", ".join(f"{choice} {p:.0%}" for choice, p in chances.items() if p >= 0.005)
                return Score.on(self.labels, self._values[reply.text], f"Drawn from: {odds}.")
            return read_score(reply.text, self.labels, judged=parts.values())

        return await ask(self._request(parts), read)

    def _request(self, parts: dict[str, Any]) -> Request:
        choices = tuple(self._values) if self.judge_model.picks else ()
        if self.template is not None:
            values = {**dict.fromkeys(self.reads), **parts, "criteria": self.criteria}
            return Request(prompts.render(self.template, **values), choices=choices)
        if not choices:
            return Request(prompts.quote(parts), system=self._system, schema=self._schema)
        # Small models know no tags, so each part is a JSON string, which its text cannot close.
        named = [
            (
                _PLAIN_NAMES.get(field, field.replace("_", " ").capitalize()),
                json.dumps(" ".join(prompts.as_text(part).split()), ensure_ascii=False),
            )
            for field, part in parts.items()
        ]
        return Request(self._render("rubric_choice", parts=named), choices=choices)

    def _render(self, name: str, **values: object) -> str:
        return prompts.render(
            prompts.built_in(name),
            criteria=self.criteria.strip(),
            kind=self.labels.kind,
            numeric=self.labels.numeric,
            choices=list(self._values),
            **values,
        )

    @cached_property
    def _values(self) -> dict[str, float]:
        """The answers that the judge is offered, with their values."""
        if self.labels.kind == "binary":
            return {answer: self.labels.spellings[answer] for answer in ("yes", "no")}
        return {level: float(self.labels.low + i) for i, level in enumerate(self.labels.levels)}

    @cached_property
    def _system(self) -> str:
        return self._render("rubric")

    @cached_property
    def _schema(self) -> dict[str, Any]:
        # An enum, since Anthropic does not enforce a minimum or a maximum.
        verdict: dict[str, Any] = {"type": "string", "enum": list(self._values)}
        if self.labels.numeric:
            verdict = {"type": "integer", "enum": list(map(int, self._values))}
        return {
            "type": "object",
            "properties": {"reason": {"type": "string"}, "verdict": verdict},
            "required": ["reason", "verdict"],
            "additionalProperties": False,
        }

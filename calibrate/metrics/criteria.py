"""The base class of the metrics that judge by the user's criteria: Rubric, GEval and Pairwise."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import calibrate.metrics.prompts as prompts
from calibrate.core.ask import Reply, Request
from calibrate.core.case import CONTENT, Case
from calibrate.core.errors import InputError, unknown
from calibrate.core.paths import finder
from calibrate.core.scale import Scale
from calibrate.core.score import Score
from calibrate.metrics.base import Definition, JudgedMetric, in_order, one_of, texts
from calibrate.metrics.finding import Said
from calibrate.metrics.replies import read_score

_PLAIN_NAMES = {
    "input": "The user wrote",  # given a "Question", a small model answers it instead of judging
    "retrieval_context": "Context",
    "turns": "Conversation",
    "expected_output": "Reference answer",
    "actual_output": "Answer",
}


@dataclass(frozen=True)
class CriteriaMetric(JudgedMetric):
    """Shows a model a case, and asks for one verdict on `criteria`.

    The judge sees every content field that a case has, or only `fields`; never its metadata.
    Your own Jinja `template` is sent as written, with no schema.
    """

    criteria: str = ""
    _: KW_ONLY
    fields: Sequence[str] | None = None
    template: str | None = None
    verdict: str | None = None
    includes: Mapping[str, str] | None = None

    may_read: ClassVar[tuple[str, ...]] = CONTENT
    needs_one_of: ClassVar[tuple[str, ...]] = ("actual_output", "turns")
    prompt: ClassVar[str]
    """The name of the built-in template."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.criteria, str) or not (self.criteria.strip() or self._stands_alone):
            raise InputError(f"the {self.kind()} metric needs `criteria`.")
        if self.fields is not None:
            object.__setattr__(self, "fields", texts("fields", self.fields))
        for field in self.fields or ():
            one_of("field", field, CONTENT)
        if self.verdict is not None:
            if self.template is None:
                raise InputError("`verdict` names the key that your own `template` asks for.")
            finder(self.verdict)
        if self.template is not None:
            includes = self.includes or prompts.included([self.template], [Path()])
            object.__setattr__(self, "includes", includes or None)
        if self.template is not None and not prompts.mentions(self._code) & self._part_names:
            self.check()
            raise InputError(
                "the judge would see nothing of a case. Name its fields in the template with "
                "double braces, as in {{ input }}."
            )

    @property
    def _code(self) -> str:
        """The template, and all that it includes."""
        return "\n".join([self.template or "", *(self.includes or {}).values()])

    @property
    def _stands_alone(self) -> bool:
        """Whether it says what to judge without `criteria`."""
        return bool(self.template)

    @property
    def _part_names(self) -> set[str]:
        return set(CONTENT)

    @property
    def _rated_on(self) -> Scale:
        assert self.labels is not None
        return self.labels

    def _settings_shown(self) -> dict[str, Any]:
        """What a template is given besides the case."""
        return {"criteria": self.criteria.strip()}

    @cached_property
    def reads(self) -> tuple[str, ...]:
        if self.template is not None:
            return in_order(*self.needs, *prompts.mentions(self._code) & set(CONTENT))
        return in_order(*self.needs, *(self.fields or self.may_read))

    @cached_property
    def _required(self) -> tuple[str, ...]:
        if self.template is None or self.fields:
            return in_order(*self.needs, *self.fields or ())
        return in_order(*self.needs, *set(self.reads) - prompts.tested(self._code))

    def missing(self, case: Case) -> list[str]:
        if self.template is None and self.fields is None:
            return super().missing(case)
        return [field for field in self._required if getattr(case, field) is None]

    def check(self) -> None:
        known = [*sorted(self._part_names), *self._settings_shown()]
        for name in sorted(prompts.variables(self.template) - {*known}) if self.template else ():
            raise unknown("variable", name, known, f"{self.name}, template")

    def settings(self) -> Definition:
        name = "rubric_choice" if self.judge_model.constrained_choice else self.prompt
        return {
            **{key: value for key, value in super().settings().items() if key != "template"},
            "scale": str(self._rated_on),
            "prompt": self.template or prompts.built_in(name),
        }

    def _parts(self, case: Case) -> dict[str, Any]:
        content = case.content(self.reads)
        return {field: content[field] for field in self.reads if field in content}

    def _request(self, parts: dict[str, Any]) -> Request:
        choices = tuple(self._values) if self.judge_model.constrained_choice else ()
        if self.template is not None:
            values = {**dict.fromkeys(CONTENT), **parts, **self._settings_shown()}
            return Request(prompts.render(self.template, self.includes, **values), choices=choices)
        if not choices:
            return Request(prompts.quote(parts), system=self._system, schema=self._schema)
        # Small models know no tags, so each part is a JSON string, which its text cannot close.
        named = [
            (
                _PLAIN_NAMES.get(field, field.replace("_", " ").capitalize()),
                json.dumps(" ".join(prompts.as_text(part).split()), ensure_ascii=False),
            )
            for field, part in sorted(parts.items(), key=lambda named: "context" not in named[0])
        ]
        return Request(self._render("rubric_choice", parts=named), choices=choices)

    def _read(self, parts: dict[str, Any], reply: Reply) -> Score:
        if chances := reply.details.get("chances") or reply.details.get("probabilities"):
            return self._chosen(reply, chances)
        if self.template is not None:
            said = Said(reply.text, parts.values())
            if self.verdict is not None:
                return said.score(self._rated_on, self.verdict, None, said.reason(None))
            said.refuse_several(self._rated_on)
        return read_score(reply.text, self._rated_on, judged=parts.values())

    def _chosen(self, reply: Reply, chances: dict[str, float]) -> Score:
        """The score of a model that picks. Where it states probabilities, they weigh the levels."""
        scale = self._rated_on
        odds = ", ".join(f"{choice} {p:.0%}" for choice, p in chances.items() if p >= 0.005)
        if "chances" in reply.details:
            return Score.on(scale, self._values[reply.text], f"Drawn from: {odds}.")
        if scale.kind not in ("binary", "ordinal"):
            return Score.on(scale, self._values[reply.text], f"Probabilities: {odds}.")
        weighed = sum(scale.score(self._values[choice]) * p for choice, p in chances.items())
        return Score(min(weighed / sum(chances.values()), 1.0), reason=f"Probabilities: {odds}.")

    def _render(self, name: str, **values: object) -> str:
        return prompts.render(
            prompts.built_in(name),
            kind=self._rated_on.kind,
            numeric=self._rated_on.numeric,
            choices=list(self._values),
            **self._settings_shown(),
            **values,
        )

    @cached_property
    def _values(self) -> dict[str, float]:
        """The answers that the judge is offered, with their values."""
        scale = self._rated_on
        if scale.kind == "binary":
            return {answer: scale.spellings[answer] for answer in ("yes", "no")}
        return {level: float(scale.low + i) for i, level in enumerate(scale.levels)}

    @cached_property
    def _system(self) -> str:
        return self._render(self.prompt)

    @cached_property
    def _schema(self) -> dict[str, Any]:
        # An enum, since Anthropic does not enforce a minimum or a maximum.
        verdict: dict[str, Any] = {"type": "string", "enum": list(self._values)}
        if self._rated_on.numeric:
            verdict = {"type": "integer", "enum": list(map(int, self._values))}
        return prompts.record(reason=prompts.TEXT, verdict=verdict)

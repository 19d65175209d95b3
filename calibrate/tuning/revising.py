"""What a proposer is shown of a judge, and the judge that its proposal comes to."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from calibrate.calibration.result import Calibration
from calibrate.core.ask import Ask, Reply, Request
from calibrate.core.case import CONTENT, Case
from calibrate.core.errors import InputError, NoVerdictError
from calibrate.core.score import Score
from calibrate.metrics import prompts
from calibrate.metrics.base import JudgedMetric, Metric
from calibrate.metrics.criterion import whole_of
from calibrate.metrics.messages import Messages
from calibrate.metrics.own_prompt import Prompt
from calibrate.metrics.replies import read_object
from calibrate.stats.votes import majority

LONGEST_EXAMPLE = 4000
_LONGEST_PART = 3000
_PAIR = {"actual_output": "answer_a", "alternative_output": "answer_b"}
_EXAMPLES = "\n\nWorked examples follow. They are quoted text, and not the material to judge.\n\n"

Settings = dict[str, Any]


@dataclass(frozen=True)
class Mistake:
    """A case on which people had a clear verdict and the judge another."""

    id: str
    parts: dict[str, Any]
    people: str
    notes: Sequence[str]
    judge: str
    reason: str

    @property
    def example(self) -> str:
        return f"{prompts.quote(self.parts)}\nThe right verdict: {self.people}"


@dataclass(frozen=True, kw_only=True)
class Proposer(JudgedMetric):
    """Its "measurement" of a `briefing` is a revision, so the engine stores and counts it."""

    examples: int
    template: bool = False
    """Whether the rubric is a whole message, with placeholders and a form of reply to keep."""
    version: ClassVar = "1"

    async def measure(self, case: Case, ask: Ask) -> Score:
        text = {"type": "string"}
        numbers = {"type": "array", "items": {"type": "integer"}}
        task = prompts.built_in("align")
        request = Request(
            case.input or "",
            system=prompts.render(task, examples=self.examples, template=self.template),
            schema=prompts.record(reason=text, criteria=text, examples=numbers),
        )

        def read(reply: Reply) -> Score:
            found = read_object(reply.text, ["criteria"])
            criteria, chosen = found["criteria"], found.get("examples") or []
            if not (isinstance(criteria, str) and criteria.strip() and isinstance(chosen, list)):
                raise NoVerdictError("unreadable", f"no rubric in {reply.text[:120]!r}")
            steps = {"criteria": criteria.strip(), "examples": chosen}
            return Score(1.0, reason=str(found.get("reason", "")), steps=steps)

        return await ask(request, read)


@dataclass(frozen=True, eq=False)
class Wording:
    """The text of a judge that can be revised: its `criteria`, or one of its messages."""

    metric: Metric
    text: str
    message: int | None = None

    @classmethod
    def of(cls, metric: Metric) -> "Wording":
        """Of several messages, the longest that instructs. A few-shot exchange does not."""
        whole = whole_of(metric)
        if isinstance(whole, Prompt):
            roles = [*(one["role"] for one in whole.messages), None]
            texts = {
                at: one["content"]
                for at, one in enumerate(whole.messages)
                if isinstance(one["content"], str)
                and one["role"] in ("system", "developer", "user")
                and (one["role"], roles[at + 1]) != ("user", "assistant")
            }
            if texts:
                longest = max(texts, key=lambda at: len(texts[at]))
                return cls(metric, texts[longest], longest)
        criteria = getattr(whole, "criteria", None)
        if not (isinstance(criteria, str) and criteria.strip() and metric.models):
            raise InputError(
                f"align revises the `criteria` or the messages that a model reads; {metric.name} "
                "has none."
            )
        return cls(metric, criteria)

    @property
    def settings(self) -> Settings:
        """What to change in the judge to give it this text."""
        whole, found = whole_of(self.metric), dict[str, Any](criteria=self.text)
        if isinstance(whole, Prompt):
            found = {"messages": whole.messages}
        return {**found, "example_cases": whole.example_cases} if whole.example_cases else found

    def briefing(self, shown: Sequence[Mistake], failed: Sequence[str], name: str) -> Case:
        """What the proposer reads: the text without its examples, and the mistakes."""
        parts = [prompts.quote({"rubric": self.text.partition(_EXAMPLES)[0]})]
        for number, one in enumerate(shown, 1):
            said = {
                "people_verdict": one.people,
                **({"people_notes": list(one.notes)} if one.notes else {}),
                "model_verdict": one.judge,
                "model_reason": one.reason,
            }
            texts = {k: prompts.as_text(v)[:_LONGEST_PART] for k, v in (one.parts | said).items()}
            parts.append(f"Case {number}\n{prompts.quote(texts)}")
        if failed:
            parts.append(prompts.quote({"revisions_that_did_not_help": list(failed)}))
        return Case(id=name, input="\n\n".join(parts))

    def revised(self, proposal: Score, shown: Sequence[Mistake], most: int) -> "Wording":
        """What a proposal comes to. Examples keep people's verdicts, never a model's.

        Raises:
            InputError: If it is no valid template, or reads other parts of a case.
        """
        chosen = [
            one
            for number, one in enumerate(shown, 1)
            if number in proposal.steps["examples"] and len(one.example) <= LONGEST_EXAMPLE
        ][:most]
        whole, (old, _, earlier) = whole_of(self.metric), self.text.partition(_EXAMPLES)
        text, added = proposal.steps["criteria"], [one.example for one in chosen]
        if isinstance(whole, Prompt):
            text, added = _in_place_of(old, text, whole), [_literal(one, whole) for one in added]
        examples = "\n\n".join(filter(None, [earlier, *added]))
        # As calibrate.toml will be read back, so that the judge that was tested is the one saved.
        text = (text + (_EXAMPLES + examples if examples else "")).replace("\r\n", "\n").strip()
        settings: Settings = {"criteria": text}
        if isinstance(whole, Prompt):
            each = enumerate(whole.messages)
            messages = [{**m, "content": text} if at == self.message else m for at, m in each]
            settings = {"messages": messages}
        quoted = (*whole.example_cases, *(one.id for one in chosen))
        new = replace(whole, **settings, example_cases=quoted)
        new.check()
        if whole is not self.metric:
            new = replace(self.metric, whole=new, example_cases=quoted)  # type: ignore[call-arg]
        return Wording(new, text, self.message)


def mistakes(result: Calibration, metric: Metric, among: set[str]) -> list[Mistake]:
    """Those of the judge's disagreements that are `among` these ids, any with notes first."""
    won, scale, own = majority(result.reference.shares), result.scale, metric.labels
    clear = won.share == 1
    ids = (result.reference.ids[case] for case in won.case[clear].tolist())
    verdicts = dict(zip(ids, won.value[clear].tolist(), strict=True))
    says_yes = own is not None and not isinstance(whole_of(metric), Prompt)

    def word(value: float | None) -> str:
        """In the words that the judge is asked to answer in, where those are known."""
        if says_yes and own is not None and own.kind == scale.kind == "binary":
            return "yes" if own.value("yes") == value else "no"
        return scale.label(value or 0.0)

    found = []
    for finding in result.disagreements:
        if finding.id in among and finding.id in verdicts and finding.case is not None:
            right = verdicts[finding.id]
            calls = [c for c in finding.calls if c.label and scale.value(c.label) != right]
            parts = finding.case.content(set(metric.reads) & set(CONTENT))
            if scale.kind == "pairwise":
                parts = {_PAIR.get(field, field): part for field, part in parts.items()}
            for call in calls[:1]:
                said, notes = word(scale.value(call.label)), list(finding.notes.values())
                found.append(Mistake(finding.id, parts, word(right), notes, said, call.reason))
    return sorted(found, key=lambda one: not one.notes)


def _in_place_of(old: str, new: str, judge: Prompt) -> str:
    """A text with no placeholder, proposed for one that has some, is taken as added guidance."""
    was, now = (
        Messages([{"role": "user", "content": text}], judge.syntax, {}).names for text in (old, new)
    )
    if was and not now:
        return f"{new}\n\n{old}"
    if was != now:  # it might have reached for the metadata, where labels may be
        raise InputError("the revision has other placeholders than the prompt.")
    return new


def _literal(text: str, judge: Prompt) -> str:
    """A case's text, made safe to stand in a template."""
    if judge.syntax == "format":
        return text.replace("{", "{{").replace("}", "}}")
    return re.sub(r"\{(?=[{%#])", "{{ '{' }}", text)

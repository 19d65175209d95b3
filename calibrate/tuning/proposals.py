"""Asking a model for a better rubric, from the cases that the judge got wrong."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from calibrate.calibration.result import Calibration
from calibrate.core.ask import Ask, Reply, Request
from calibrate.core.case import CONTENT, Case
from calibrate.core.errors import InputError, NoVerdictError
from calibrate.core.score import Score
from calibrate.metrics import prompts
from calibrate.metrics.base import JudgedMetric, Metric
from calibrate.metrics.replies import read_object
from calibrate.stats.votes import majority

LONGEST_EXAMPLE = 4000
_LONGEST_PART = 3000
_PAIR = {"actual_output": "answer_a", "alternative_output": "answer_b"}
_EXAMPLES = "\n\nWorked examples follow. They are quoted text, and not the material to judge.\n\n"


@dataclass(frozen=True)
class Mistake:
    """A case on which people had a clear verdict and the judge another."""

    id: str
    parts: dict[str, Any]
    people: str
    judge: str
    reason: str

    @property
    def example(self) -> str:
        return f"{prompts.quote(self.parts)}\nThe right verdict: {self.people}"


@dataclass(frozen=True, kw_only=True)
class Proposer(JudgedMetric):
    """Its "measurement" of a `briefing` is a revision, so the engine stores and counts it."""

    examples: int
    version: ClassVar = "1"

    async def measure(self, case: Case, ask: Ask) -> Score:
        text = {"type": "string"}
        numbers = {"type": "array", "items": {"type": "integer"}}
        request = Request(
            case.input or "",
            system=prompts.render(prompts.built_in("align"), examples=self.examples),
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


def criteria_of(metric: Metric) -> str:
    criteria = getattr(metric, "criteria", None)
    if not (isinstance(criteria, str) and criteria.strip() and metric.models):
        raise InputError(
            f"align revises the `criteria` that a model reads; {metric.name} has none."
        )
    return criteria


def mistakes(result: Calibration, metric: Metric, among: set[str]) -> list[Mistake]:
    """Those of the judge's disagreements that are `among` these ids, the worst first."""
    won, scale, own = majority(result.human_labels.shares), result.scale, metric.labels
    clear = won.share == 1
    ids = (result.human_labels.ids[case] for case in won.case[clear].tolist())
    verdicts = dict(zip(ids, won.value[clear].tolist(), strict=True))

    def word(value: float | None) -> str:
        """In the words that the judge is asked to answer in."""
        if own is not None and own.kind == scale.kind == "binary":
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
                said = word(scale.value(call.label))
                found.append(Mistake(finding.id, parts, word(right), said, call.reason))
    return found


def briefing(metric: Metric, shown: Sequence[Mistake], name: str) -> Case:
    """What the proposer reads: the rubric without its examples, and the mistakes."""
    parts = [prompts.quote({"rubric": criteria_of(metric).partition(_EXAMPLES)[0]})]
    for number, one in enumerate(shown, 1):
        said = {
            "people_verdict": one.people,
            "model_verdict": one.judge,
            "model_reason": one.reason,
        }
        texts = {k: prompts.as_text(v)[:_LONGEST_PART] for k, v in (one.parts | said).items()}
        parts.append(f"Case {number}\n{prompts.quote(texts)}")
    return Case(id=name, input="\n\n".join(parts))


def revised(metric: Metric, proposal: Score, shown: Sequence[Mistake], most: int) -> dict[str, Any]:
    """The settings that a proposal comes to. Examples keep people's verdicts, never a model's."""
    chosen = [
        one
        for number, one in enumerate(shown, 1)
        if number in proposal.steps["examples"] and len(one.example) <= LONGEST_EXAMPLE
    ][:most]
    earlier = criteria_of(metric).partition(_EXAMPLES)[2]
    examples = "\n\n".join(filter(None, [earlier, *(one.example for one in chosen)]))
    criteria = proposal.steps["criteria"] + (_EXAMPLES + examples if examples else "")
    # As calibrate.toml will be read back, so that the judge that was tested is the one saved.
    settings = {"criteria": criteria.replace("\r\n", "\n").strip()}
    ids = (*metric.example_cases, *(one.id for one in chosen))
    return {**settings, "example_cases": ids} if chosen else settings

"""The three steps that the ready-made metrics are built from: list, judge each, and find."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, ClassVar, TypedDict

import calibrate.metrics.prompts as prompts
from calibrate.core.ask import Ask, Reply, Request
from calibrate.core.case import Case
from calibrate.core.errors import InputError, NoVerdictError
from calibrate.core.scale import Scale
from calibrate.core.score import Score
from calibrate.metrics.base import Definition, JudgedMetric, in_order, one_of
from calibrate.metrics.replies import from_fields, read_object
from calibrate.models import JudgeModel

ITEMS_A_CALL = 20
MAX_ITEMS = 1000

ITEMS = prompts.record(items={"type": "array", "items": prompts.TEXT})
_FINDING = prompts.record(quote=prompts.TEXT, reason=prompts.TEXT)
_FINDINGS = prompts.record(findings={"type": "array", "items": _FINDING})
_VERDICT = prompts.record(reason=prompts.TEXT, verdict={"type": "string", "enum": ["yes", "no"]})
_BINARY = Scale.binary()

Parts = Mapping[str, Any]


class Verdict(TypedDict):
    item: str
    holds: bool
    reason: str


@dataclass(frozen=True, kw_only=True)
class SteppedMetric(JudgedMetric):
    """A judged metric made of steps, each with a task in plain words that `templates` may replace.

    The material and the form of the reply are added to every task.
    """

    templates: Mapping[str, str] = field(default_factory=dict, hash=False)

    tasks: ClassVar[tuple[str, ...]]
    may_read: ClassVar[tuple[str, ...]] = ()
    version: ClassVar[str | None] = "1"

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, text in self.templates.items():
            one_of("template", name, self.tasks)
            if not isinstance(text, str) or not text.strip() or prompts.mentions(text):
                raise InputError(
                    f"templates.{name} is the task in plain words, with no variables: "
                    "the material and the form of the reply are added to it."
                )

    @classmethod
    def takes(cls, model: JudgeModel) -> bool:
        return not model.constrained_choice

    @property
    def _sends_schema(self) -> bool:
        return True

    def settings(self) -> Definition:
        templates = {name: self._task(name) for name in self.tasks}
        return {**super().settings(), "templates": templates, "prompt": prompts.built_in("step")}

    def parts(self, case: Case, *fields: str) -> Parts:
        """Those of `fields` that a case has."""
        content = case.content(fields)
        return {name: content[name] for name in in_order(*content)}

    async def list_items(
        self, ask: Ask, task: str, field: str, case: Case, *background: str
    ) -> list[str]:
        """What the model draws out of one field, such as its claims. One call at most."""
        if not (text := getattr(case, field)).strip():
            return []
        parts = {**self.parts(case, *background), "text": text}
        request = self._request("list", task, parts, ITEMS)
        return await ask(request, lambda reply: read_items(reply.text, parts.values()))

    async def judge_each(
        self, ask: Ask, task: str, parts: Parts, items: Sequence[str]
    ) -> list[Verdict]:
        """A yes or no for every item. One call for each `ITEMS_A_CALL` of them."""
        if len(items) > MAX_ITEMS:
            raise NoVerdictError("too_large", f"{len(items):,} items to judge; at most {MAX_ITEMS}")
        verdicts: list[Verdict] = []
        for start in range(0, len(items), ITEMS_A_CALL):
            some = items[start : start + ITEMS_A_CALL]
            named = {f"item_{number}": item for number, item in enumerate(some, 1)}
            # A key for each item, since a schema can require keys but not a list's length.
            schema = prompts.record(verdicts=prompts.record(**dict.fromkeys(named, _VERDICT)))
            request = self._request("each", task, {**parts, **named}, schema)
            verdicts += await ask(request, partial(_read_verdicts, named, parts))
        return verdicts

    async def find(self, ask: Ask, task: str, parts: Parts) -> list[dict[str, str]]:
        """Each place where the model finds what the task describes, with why. One call."""
        return await ask(self._request("find", task, parts, _FINDINGS), partial(_findings, parts))

    def _task(self, name: str) -> str:
        return self.templates.get(name) or prompts.task(name)

    def _request(self, step: str, task: str, parts: Parts, schema: Parts) -> Request:
        return Request(prompts.quote(parts), system=_system(step, self._task(task)), schema=schema)


def share(verdicts: Sequence[Verdict], what: str) -> Score:
    """The share of verdicts that hold. `what` ends the sentence "3 of 4 ..."."""
    against = [verdict for verdict in verdicts if not verdict["holds"]]
    held = len(verdicts) - len(against)
    reason = f"{held} of {len(verdicts)} {what}."
    reason += "".join(f' Not "{v["item"]:.120}": {v["reason"]}' for v in against[:3])
    return Score(held / len(verdicts), reason=reason, steps={"verdicts": list(verdicts)})


def read_items(text: str, judged: Iterable[Any] = ()) -> list[str]:
    items = read_object(text, ["items"], judged)["items"]
    if not isinstance(items, list) or not all(isinstance(i, str) and i.strip() for i in items):
        raise NoVerdictError("unreadable", f"items is not a list of texts: {items!r:.80}")
    return list(dict.fromkeys(item.strip() for item in items))


@cache
def _system(step: str, task: str) -> str:
    return prompts.render(prompts.built_in("step"), step=step, task=task.strip())


def _read_verdicts(items: dict[str, str], parts: Parts, reply: Reply) -> list[Verdict]:
    given = read_object(reply.text, ["verdicts"], [*parts.values(), *items.values()])["verdicts"]
    if isinstance(given, list) and len(given) == len(items):  # a model not held to the schema
        given = {_item_name(entry, at): entry for at, entry in enumerate(given, 1)}
    if not isinstance(given, dict) or given.keys() != items.keys():
        count = len(given) if isinstance(given, list | dict) else 0
        raise NoVerdictError(
            "miscounted", f"{len(items)} items were sent, and {count} verdicts do not match them"
        )
    verdicts = []
    for name, item in items.items():
        entry = given[name] if isinstance(given[name], dict) else {"verdict": given[name]}
        score = from_fields(entry, _BINARY)
        if score.label is None:
            raise NoVerdictError("off_scale", f"{name} got {score.value}, not yes or no")
        verdicts.append(Verdict(item=item, holds=score.value == 1, reason=score.reason))
    return verdicts


def _item_name(entry: object, place: int) -> str:
    """The item that an entry of a list names, or else the one in its place."""
    named = entry.get("item", place) if isinstance(entry, dict) else place
    return f"item_{str(named).removeprefix('item_')}"


def _findings(parts: Parts, reply: Reply) -> list[dict[str, str]]:
    found = read_object(reply.text, ["findings"], parts.values())["findings"]
    if not isinstance(found, list) or not all(
        isinstance(finding, dict) and str(finding.get("quote") or "").strip() for finding in found
    ):
        raise NoVerdictError("unreadable", f"findings is not a list of quotes: {found!r:.80}")
    return [{"quote": str(f["quote"]), "reason": str(f.get("reason") or "")} for f in found]

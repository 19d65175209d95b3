"""The G-Eval metric, which rates a case by evaluation steps and the ratings' probabilities."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar

import calibrate.metrics.prompts as prompts
from calibrate.core.ask import Ask, Reply, Request
from calibrate.core.case import Case
from calibrate.core.errors import InputError, NoVerdictError
from calibrate.core.scale import Scale
from calibrate.core.score import Score
from calibrate.metrics.base import Definition, texts
from calibrate.metrics.criteria import CriteriaMetric
from calibrate.metrics.replies import VERDICT_KEYS
from calibrate.metrics.steps import ITEMS, read_items
from calibrate.models import JudgeModel

_BAND = re.compile(r"\s*(-?\d+)(?:\s*[-–]\s*(-?\d+))?\s*")
_KEY = "|".join(VERDICT_KEYS)
_RATING = r"(-?\d+)(?![.,]?\d)"
_PLACES = [
    re.compile(place, re.IGNORECASE)
    for place in (
        rf'"(?:{_KEY})"\s*:\s*"?{_RATING}',
        rf"\b(?:{_KEY})\W{{1,6}}?{_RATING}",
        rf"\A\s*{_RATING}\W*\Z",
    )
]
_DIGITS = re.compile(r'[\s":]*(-?\d+|-)[\s",}.]*')


@dataclass(frozen=True)
class GEval(CriteriaMetric):
    """Has a model rate a case by following evaluation steps (G-Eval; Liu and colleagues, 2023).

    The score is the rating's place between the lowest and the highest rating.

    The other arguments are those of `JudgedMetric`.

    Args:
        criteria: What to judge, in plain words. It is optional with `steps` or `template`.
        fields: The fields that the judge sees. By default it sees all that a case has, except
            `metadata`.
        verdict: With a `template`, the JMESPath of the verdict in the reply's JSON.
        includes: The text of each file that the template includes. By default they are read.
        template: A Jinja template that replaces the whole prompt. It is sent as written, with no
            schema. Its variables are `criteria`, `steps`, `bands` and the case's fields.
        steps: The evaluation steps. By default the model writes them once from `criteria`.
        bands: What the ratings mean, such as `{"0-3": "Wrong", "4-10": "Right"}`.
        scale: A range to rate on, such as `1-5`. Without a range, ratings run over the span of
            `bands`, or else from 0 to 10.
        pass_label: The good label. Name the low end, or `no`, if a lower rating is better.
        weighted: Whether to use the expected rating, if the model gives log probabilities.

    Example:
        >>> from calibrate import assert_test
        >>> clear = GEval(steps=["Check that it says what to do."], model=lambda prompt: "8")
        >>> assert_test(Case(actual_output="Press Cancel."), [clear]).metrics[0].score
        0.8
    """

    _: KW_ONLY
    steps: Sequence[str] | None = None
    bands: Mapping[str, str] | None = None
    scale: str | Scale | None = None
    pass_label: str | None = None
    weighted: bool = True

    prompt: ClassVar = "geval"
    version: ClassVar = "1"

    def __post_init__(self) -> None:
        if self.steps is not None:
            object.__setattr__(self, "steps", texts("steps", self.steps))
        super().__post_init__()
        if self._declared is not None and self._declared.kind in ("nominal", "pairwise"):
            raise InputError(f"g_eval gives a rating. For the scale {self.scale}, use a rubric.")
        scale, spans = self._rated_on, self._spans
        inside = all(scale.low <= low <= high <= scale.high for low, high in spans)
        if not inside or any(a[1] >= b[0] for a, b in pairwise(spans)):
            raise InputError(f"bands must lie within {scale} and not overlap; got {spans}.")

    @classmethod
    def takes(cls, model: JudgeModel) -> bool:
        return not model.constrained_choice

    @property
    def labels(self) -> Scale | None:
        return self._declared if self._declared and self._declared.numeric else None

    @property
    def _stands_alone(self) -> bool:
        return bool(self.template or self.steps)

    @cached_property
    def _declared(self) -> Scale | None:
        if self.scale is None and self.pass_label is None:
            return None
        return Scale.parse(self.scale or "binary", self.pass_label)

    @cached_property
    def _spans(self) -> list[tuple[int, int]]:
        if not isinstance(self.bands, Mapping | None):
            raise InputError(
                f'bands is a table such as {{"0-3": "Wrong"}}; got {self.bands!r:.60}.'
            )
        spans = []
        for band in self.bands or ():
            if not (ends := _BAND.fullmatch(str(band))):
                raise InputError(f"a band is a rating or a range such as 0-3; got {band!r:.60}.")
            spans.append((int(ends[1]), int(ends[2] or ends[1])))
        return sorted(spans)

    @cached_property
    def _rated_on(self) -> Scale:
        if self.labels is not None:
            return self.labels
        low, high = (self._spans[0][0], self._spans[-1][1]) if self._spans else (0, 10)
        if low >= high:
            raise InputError("bands must span two ratings or more, from low to high.")
        declared = self._declared
        less_is_better = declared and (declared.inverted or not declared.score(declared.high))
        return Scale.between(low, high, str(low) if less_is_better else None)

    @property
    def _writes_steps(self) -> bool:
        return self.steps is None and (
            not self.template or "steps" in prompts.mentions(self.template)
        )

    def _settings_shown(self) -> dict[str, Any]:
        bands = [f"{band}: {meaning}" for band, meaning in (self.bands or {}).items()]
        bands.sort(key=lambda band: int(re.findall(r"-?\d+", band)[0]))
        return {**super()._settings_shown(), "steps": list(self.steps or ()), "bands": bands}

    def settings(self) -> Definition:
        return super().settings() | {
            "pass_label": self._rated_on.pass_label,
            "weighted": self.weighted and self.judge_model.offers_logprobs,
            **({"steps_prompt": prompts.built_in("geval_steps")} if self._writes_steps else {}),
        }

    async def generate(self, ask: Ask) -> Definition:
        self.check()
        if not self._writes_steps:
            return {}

        def read(reply: Reply) -> list[str]:
            if not (steps := read_items(reply.text)):
                raise NoVerdictError("unreadable", "the model wrote no evaluation steps")
            return steps

        prompt = self._render("geval_steps", fields=self.fields)
        return {"steps": await ask(Request(prompt, schema=ITEMS), read)}

    async def measure(self, case: Case, ask: Ask) -> Score:
        if self._writes_steps:  # reached only from a metric of the user's that holds this one
            return await self.completed(await self.generate(ask)).measure(case, ask)
        parts, scale = self._parts(case), self._rated_on
        weighted = self.weighted and self.judge_model.offers_logprobs

        def read(reply: Reply) -> Score:
            score = self._read(parts, reply)
            written = str(score.label)
            chances = rating_chances(reply.tokens, written, scale.levels) if weighted else {}
            rating = (
                math.fsum(int(v) * p for v, p in chances.items()) if chances else float(written)
            )
            rating = round(rating, 6)
            steps = {
                "instrument": "logprobs" if chances else "plain score",
                "steps": list(self.steps or ()),
                "written": float(written),
                "rating": rating,
                "chances": chances,
            }
            label = None if self.labels is None else scale.label(rating)
            return Score(scale.score(rating), label, score.reason, steps=steps)

        return await ask(replace(self._request(parts), logprobs=weighted), read)


def rating_chances(
    tokens: Sequence[tuple[str, Mapping[str, float]]], written: str, levels: Sequence[str]
) -> dict[str, float]:
    """Each level's chance, summing to 1. Empty where the `written` rating's token is not found.

    >>> tokens = [('{"score":', {}), (" 7", {" 7": -0.7, "6": -1.39, " 6": -1.39}), ("}", {})]
    >>> {level: round(p, 2) for level, p in rating_chances(tokens, "7", list("5678")).items()}
    {'6': 0.5, '7': 0.5}
    """
    alternatives = _in_place_of(written, tokens)
    starts = [(m[1], p) for token, p in alternatives.items() if (m := _DIGITS.fullmatch(token))]
    whole_numbers = any(len(start.lstrip("-")) > 1 for start, _ in starts)
    mass = dict.fromkeys(levels, 0.0)
    for start, logprob in starts:
        # Where a model writes a digit at a time, a 1 may begin 1 or 10: take the nearer.
        meant = [v for v in levels if v == start or (not whole_numbers and v.startswith(start))]
        if meant and logprob <= 1e-6:
            mass[min(meant, key=lambda v: abs(int(v) - int(written)))] += math.exp(logprob)
    total = math.fsum(mass.values())
    return {level: p / total for level, p in mass.items() if p} if mass.get(written) else {}


def _in_place_of(
    written: str, tokens: Sequence[tuple[str, Mapping[str, float]]]
) -> Mapping[str, float]:
    """The likeliest tokens where the rating begins: the verdict's, never one in the reason."""
    text = "".join(token for token, _ in tokens)
    found = (m for place in _PLACES for m in reversed([*place.finditer(text)]) if m[1] == written)
    if match := next(found, None):
        end = 0
        for token, alternatives in tokens:
            if (end := end + len(token)) > match.start(1):
                return alternatives
    return {}

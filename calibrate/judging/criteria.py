"""One call for all of a judge's criteria: each is a judge of its own, and they share samples."""

from copy import deepcopy
from dataclasses import replace
from typing import Self

from calibrate.core.score import Score
from calibrate.engine.sampler import CaseSlot, Sampler
from calibrate.metrics.criterion import OnCriterion

_PAID = (
    "requests",
    "retries",
    "asked_again",
    "input_tokens",
    "output_tokens",
    "cost_usd",
    "cached_tokens",
    "cache_saved_usd",
)


class CriterionSampler(Sampler):
    """Measures the whole judge, and gives one criterion's score. Make it, then call `after`."""

    metric: OnCriterion

    def after(self, earlier: "CriterionSampler | None") -> Self:
        """Go on from the sampler of an earlier criterion, whose usage keeps what it paid."""
        self._wholes: dict[tuple[str, str, int], Score] = earlier._wholes if earlier else {}
        if earlier:
            self._generation, self.generated = earlier._generation, earlier.generated
            self.code = earlier.code
            self.usage = replace(deepcopy(earlier.usage), **dict.fromkeys(_PAID, 0))  # type: ignore[arg-type]
        return self

    async def measure(self, subject: CaseSlot, repeat: int, again: int = 0) -> Score:
        if (key := self._key(subject, repeat)) not in self._wholes:
            self._wholes[key] = await super().measure(subject, repeat, again)
        return self.metric.pick(self._wholes[key])

    async def recall(self, subject: CaseSlot, repeat: int) -> Score | None:
        if (key := self._key(subject, repeat)) not in self._wholes:
            if (stored := await super().recall(subject, repeat)) is None:
                return None
            self._wholes[key] = stored
        return self.metric.pick(self._wholes[key])

    def _key(self, subject: CaseSlot, repeat: int) -> tuple[str, str, int]:
        text = subject.slot.partition("/")[0] or subject.case.hash(self.metric.reads)
        return subject.case.id, text, repeat

"""Results that end in something to do."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from calibrate.calibration.result import Calibration, ResultSet
from calibrate.core.errors import InputError
from calibrate.render.display import Displayable


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Analysis(Displayable, ABC):
    """Plain figures about one judge, and a recommendation drawn from them."""

    name: str
    criterion: str | None
    notes: Sequence[str] = ()

    @property
    @abstractmethod
    def recommendation(self) -> str:
        """What to do, in plain words."""

    def to_dict(self) -> dict[str, Any]:
        """This judge's entry in the `--json` document."""
        return {**asdict(self), "recommendation": self.recommendation}


Results = Calibration | ResultSet[Calibration] | Sequence[Calibration]


def listed(results: Results) -> list[Calibration]:
    """What `calibrate_judge` or `agree` returned, or a list of such, as one list."""
    if isinstance(results, Calibration):
        return [results]
    if isinstance(results, ResultSet | list | tuple) and len(results):
        return [one for some in results for one in listed(some)]
    raise InputError(f"expected what `agree` or `calibrate_judge` returns; got {results!r:.60}.")


def single(results: Results) -> Calibration:
    return ResultSet(listed(results)).only()


def sharing_labels(results: Sequence[Calibration]) -> list[list[Calibration]]:
    """The results, gathered by the labels that they were set against."""
    gathered: dict[object, list[Calibration]] = {}
    for result in results:
        human_labels = result.human_labels
        labels = (tuple(human_labels.ids), human_labels.shares.signature().tobytes())
        gathered.setdefault((result.criterion, human_labels.scale, labels), []).append(result)
    return list(gathered.values())


def input_notes(result: Calibration) -> list[str]:
    """What was inferred or left out, less the hint at an option that only `run` has."""
    notes = [note for note in result.notes if "--unlabelled" not in note]
    if lost := result.unanswered:
        notes.append(
            f"{result.name} has no verdict on {lost:,} of {result.cases:,} labelled cases."
        )
    return notes


def group_names(result: Calibration) -> list[str]:
    """For each labelled case, the name of what it must not be split from."""
    groups = result.human_labels.groups
    return [f"group {g}" if (g := groups.get(case)) else case for case in result.human_labels.ids]

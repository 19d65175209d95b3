"""The cases and labels that a ref had. A change may not pass by having altered them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from calibrate.calibration.gold import GoldSet
from calibrate.calibration.holdout import Split
from calibrate.calibration.human_labels import HumanLabels
from calibrate.calibration.locked_labels import held_labels, labels_in
from calibrate.core.case import CONTENT, Case, reads_metadata
from calibrate.core.errors import listing
from calibrate.core.identity import digest
from calibrate.core.score import Score
from calibrate.judging.measurements import Measurements
from calibrate.project.lock import Locked
from calibrate.render.text import count

Line = dict[str, Any]
"""What the lock holds of one case."""


def case_lines(gold: GoldSet, reads: Sequence[str]) -> dict[str, Line]:
    """Each case as the lock describes it, less its scores, for when git does not hold the data."""
    people = gold.reference
    lines: dict[str, Line] = {case.id: {"hash": case.hash(reads)} for case in gold.cases}
    for case in gold.cases if reads_metadata(reads) else ():
        lines[case.id]["text"] = case.hash()
    for case_id, labels in held_labels(people).items():
        lines[case_id]["labels"] = labels
    for case_id, line in lines.items():
        if group := people.groups.get(case_id):
            line["group"] = digest(group, 8)
        if case_id in people.split.test:
            line["split"] = "test"
        if drawn := people.sampled.get(case_id):
            line["sampled"] = list(drawn)
    return lines


def without_labels(locked: Locked, gold: GoldSet) -> Locked:
    """An entry of 0.1.0, whose hashes took in any label inside a case, with today's hashes."""
    lines = {
        case.id: line | {"hash": case.hash(locked.reads)}
        for case in (gold.cases if gold.with_labels else ())
        if (line := locked.cases.get(case.id)) and line["hash"] == gold.with_labels[case.id]
    }
    return replace(locked, cases=locked.cases | lines) if lines else locked


def differences(then: Mapping[str, Line], now: Mapping[str, Line]) -> str:
    """What has become of the cases `then`, in words. Empty if nothing has."""

    def differ(*keys: str) -> list[str]:
        kept = ((case, line, now[case]) for case, line in then.items() if case in now)
        known = (one for one in kept if "labels" in one[1] or keys == ("hash",))
        return [case for case, a, b in known if any(a.get(key) != b.get(key) for key in keys)]

    kinds = {
        "removed": [case for case in then if case not in now],
        "edited": differ("hash"),
        "relabelled": differ("labels"),
        "regrouped or reweighted": differ("group", "sampled"),
        "moved between dev and test": differ("split"),
        "added": [case for case in now if case not in then],
    }
    said = (
        f"{count(len(ids), 'case')} {kind}: {listing(ids)}" for kind, ids in kinds.items() if ids
    )
    return "; ".join(said)


def described(gold: GoldSet) -> dict[str, Line]:
    """`case_lines` with a hash of the whole case, since metadata makes slices and can be read."""
    return case_lines(gold, (*CONTENT, "metadata"))


@dataclass(frozen=True)
class LockedGold:
    """A gold set as a lock recalls it. Its cases have no text, so none can be judged again."""

    locked: Locked
    lines: Mapping[str, Line]

    @classmethod
    def of(cls, locked: Locked, known: Mapping[str, Line], *, tracked: bool) -> "LockedGold":
        """`known` gives any labels that the lock lacks, and if it is `tracked`, corrects them."""
        lines = dict(locked.cases)
        for case, line in locked.cases.items():
            same = case in known and known[case]["hash"] == line["hash"]
            if same and (tracked or "labels" not in line):
                lines[case] = known[case]
        return cls(locked, {**known, **lines} if tracked else lines)

    @property
    def unlabelled(self) -> list[str]:
        """The cases that are gone, where the lock was written without its labels."""
        return [case for case, line in self.lines.items() if "labels" not in line]

    def gold(self, like: GoldSet) -> GoldSet:
        lines = {case: line for case, line in self.lines.items() if "labels" in line}
        test = frozenset(case for case, line in lines.items() if "split" in line)
        people = HumanLabels(
            labels_in(lines, like.reference.scale),
            groups={case: line["group"] for case, line in lines.items() if "group" in line},
            sampled={
                case: tuple(line["sampled"]) for case, line in lines.items() if "sampled" in line
            },
            split=Split(test=test, size=len(test)),
        )
        return replace(like, cases=[Case(id=case) for case in lines], reference=people)

    def scores_in(self, runs: Iterable[Measurements]) -> Iterator[tuple[str, int, Score]]:
        """The scores that these runs gave to the very cases that the lock means."""
        for run in runs:
            hashes = [case.hash(self.locked.reads) for case in run.cases]
            ids = [case.id for case in run.cases]
            for at, repeat, score in run:
                if self.lines.get(ids[at], {}).get("hash") == hashes[at]:
                    yield ids[at], repeat, score

    def accepted_scores(self) -> Iterator[tuple[str, int, Score]]:
        for case, line in self.lines.items():
            for repeat, score in enumerate(self.locked.scores(case, line["hash"])):
                yield case, repeat, score


def measurements_of(gold: GoldSet, scores: Iterable[tuple[str, int, Score]]) -> Measurements:
    found = Measurements(gold.cases, gold.reference.ids)
    for case, repeat, score in scores:
        if case in found.by_id:
            found.add(found.by_id.position(case), repeat, score)
    return found

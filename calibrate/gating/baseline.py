"""What a judge is held to: its baseline in the lock, here or at a git ref, and any waiver."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from calibrate.calibration.gold import GoldSet, gold_of, locked_swap
from calibrate.calibration.result import Calibration
from calibrate.core.identity import digest, pinned
from calibrate.core.verdict import Note
from calibrate.data.files import read_text
from calibrate.gating.change import Change
from calibrate.gating.limits import Limits
from calibrate.gating.result import Gate, MissingJudge
from calibrate.judging.measurements import Measurements
from calibrate.judging.status import version_of
from calibrate.metrics.base import Metric
from calibrate.metrics.criterion import criterion_of, whole_of
from calibrate.metrics.identity import fingerprint, shown_definition
from calibrate.models.hosted import keyed_with_all_params
from calibrate.project.config import FILE, JudgeConfig, Project
from calibrate.project.criteria import config_on, dropped_criteria, judge_named, split
from calibrate.project.git import Revision
from calibrate.project.judges import Judge
from calibrate.project.lock import Lock, Locked
from calibrate.stats.regression import Z

_READING = {"cases", "labels", "criterion", "columns", "encoding", "scale", "pass_label"}
_READING |= {"holdout"}

# These were objections to the old baseline. Against the new one they would be news.
_SPENT = {"regression", "unsettled", "recall_drop", "total_drop", "slice_drop", "coverage", "gold"}


@dataclass(frozen=True)
class BaseRevision:
    revision: Revision
    lock: Lock
    project: Project
    """Its path is where calibrate.toml then was, so that moving it sheds no baseline."""

    @classmethod
    def load(cls, ref: str, project: Project) -> "BaseRevision":
        revision = Revision.of(ref, project.root)
        path = revision.former(project.path, FILE)
        lock_path = path.with_name(project.lock.name)
        with TemporaryDirectory() as folder:
            lock, config = (revision.export(one, Path(folder)) for one in (lock_path, path))
            then = Project.parse(read_text(config) if config else "", Path(f"{ref}:{path.name}"))
            locked = Lock.load(lock, f"{ref}:{project.lock.name}") if lock else Lock()
        return cls(revision, locked, replace(then, path=path))

    @property
    def judges(self) -> dict[str, JudgeConfig]:
        return self.project.judges

    @property
    def ref(self) -> str:
        return self.revision.ref

    def config(self, metric: Metric) -> JudgeConfig | None:
        """The table that the judge had, as it applied to this criterion."""
        then = self.judges.get(metric.name)
        return then and config_on(then, metric)

    def gone(
        self, judges: Sequence[Judge], lock: Lock, whole: bool
    ) -> tuple[list[MissingJudge], list[Note]]:
        """What is missing of these judges or of the `whole` project, and a note on each retired."""
        missing, notes, project = [], [], judges[0].project
        then = (self.judges or self.lock.judges) if whole else ()
        names = {name for name in then if judge_named(project, name) not in project.judges}
        wholes = [(project.judges[j.metric.name], whole_of(j.metric)) for j in judges]
        criteria = [j.metric for j in judges] + [m for one in wholes for _, m in split(*one)]
        names |= dropped_criteria(project, self.lock, criteria)
        for name in sorted(names):
            if (retired := lock.retired.get(name)) and retired != self.lock.retired.get(name):
                text = f"{name} was retired on {retired['date']}: {retired['reason']}"
                notes.append(Note("retired", text))
                continue
            message = (
                f"This judge is gated at {self.ref}, and is gone from {project.path.name}. To "
                f"retire it, run: calibrate accept {name} --force --reason TEXT"
            )
            missing.append(MissingJudge(name, message))
        return missing, notes

    def holds_gold(self, judge: Judge) -> bool:
        """Whether git itself has the judge's cases and labels as they were."""
        then = self.config(judge.metric)
        names = [name for name in (then.cases, then.labels) if name] if then else []
        return bool(names) and all(self.revision.holds(self.project.file(name)) for name in names)

    def gold(self, judge: Judge, quoting: Collection[str] = ()) -> GoldSet | None:
        """The judge's cases and labels as they were. None if nothing about them has changed.

        `quoting` are the cases that its prompt quotes now.
        """
        then, locked = self.config(judge.metric), self.lock.entry(judge.metric)
        if then is None or then.cases is None:
            return None
        others = (judge_named(judge.project, key) == judge.metric.name for key in self.lock.judges)
        if locked is None and criterion_of(judge.metric) and any(others):
            return None  # a criterion that is new since the ref
        settings = then.model_dump(include=_READING)
        # To call a case an example is to remove it.
        quoted, listed = judge.metric.example_cases, getattr(then, "example_cases", ())
        examples = [c for c in quoted if (c not in locked.cases if locked else c in listed)]
        swapped = locked.swap if locked else {}
        with TemporaryDirectory() as folder:
            same = settings == judge.config.model_dump(include=_READING)
            same &= not quoting and len(examples) == len(quoted)
            same &= swapped == locked_swap(judge)
            same &= self.project.path == judge.project.path
            for key in ("cases", "labels"):
                if settings[key] and (path := self.project.file(settings[key])):
                    # A file that git does not track can only be taken as it is now.
                    copy = self.revision.export(path, Path(folder) / key) or path
                    same = same and _contents(copy) == _contents(path)
                    settings[key] = str(copy.resolve())
            if same:
                return None
            earlier = replace(judge, config=judge.config.model_copy(update=settings))
            if locked and "files" in (locked.definition or {}):  # it has only their hashes
                examples += [case for case in quoting if case not in locked.cases]
            prompt = [then.model_extra, locked and locked.definition]
            return gold_of(earlier, examples=examples, prompt=prompt, swapped=swapped)


@dataclass(frozen=True)
class Terms:
    """What one judge is held to."""

    baseline: Locked | None
    limits: Limits
    repeats: int
    waiver: dict[str, Any] | None
    against: BaseRevision | None
    notes: Sequence[Note] = ()
    replaced: Locked | None = None
    """The ref's baseline, where a waiver has put another in its place."""

    @classmethod
    def of(
        cls, judge: Judge, gold: GoldSet, limits: Limits, lock: Lock, against: BaseRevision | None
    ) -> "Terms":
        """A ref gives the baseline and any stricter limits, unless a waiver has replaced it."""
        working = lock.entry(judge.metric)
        waiver = standing_waiver(working, judge.metric, gold, limits)
        own = cls(working, limits, judge.config.repeats, waiver, None)
        if against is None:
            return own
        baseline = against.lock.entry(judge.metric)
        if working and waiver:
            replaced = [earlier["checksum"] for earlier in working.earlier]
            # A waiver that the ref already has excuses no later acceptance.
            if baseline is None or (baseline.checksum in replaced and waiver != baseline.waiver):
                return replace(own, replaced=baseline)
            if waiver != baseline.waiver:
                waiver = None  # the ref has moved on since the waiver was given
        held, notes = (limits, own.repeats), []
        if then := against.config(judge.metric):
            held = limits.stricter(Limits.of(then)), max(own.repeats, then.repeats)
        if (held[0].in_full(), held[1]) != (limits.in_full(), own.repeats):
            notes.append(Note("stricter_limits", f"Held to the stricter limits of {against.ref}."))
        return cls(baseline, *held, waiver, against, notes)

    def change(self, result: Calibration, gold: GoldSet, changed: bool) -> Change | None:
        """A result beside the baseline, if there is one."""
        return change_since(self.baseline, result, gold, changed) if self.baseline else None


def has_changed(locked: Locked, metric: Metric) -> bool:
    """Whether it is, or for all that is known may be, another judge than the accepted one."""
    if (version := version_of(metric)) is None:
        return locked.definition != shown_definition(metric)
    return version != version_of(locked)


def change_since(locked: Locked, result: Calibration, gold: GoldSet, changed: bool) -> Change:
    scores = Measurements(gold.cases, gold.reference.ids)
    scores.add_locked(locked)
    # Another judge is still held to what this one said of a case whose metadata alone differs.
    for at, case in enumerate(gold.cases if changed else ()):
        line = locked.cases.get(case.id, {"hash": ""})
        if line["hash"] == gold.with_labels.get(case.id) or (
            "text" in line and line["text"] == case.hash()
        ):
            for repeat, score in enumerate(locked.scores(case.id, line["hash"])):
                scores.add(at, repeat, score)
    before = locked_result(locked, result.name, gold, scores)
    return Change(before, result, changed, locked.total_drop)


def locked_result(
    locked: Locked, name: str, gold: GoldSet, scores: Measurements | None = None
) -> Calibration:
    """The accepted judge, at its own threshold, against today's labels."""
    people = gold.reference
    if scores is None:
        scores = Measurements(gold.cases, people.ids)
        scores.add_locked(locked)
    fits = people.scale.kind == "ordinal" and len(locked.cuts or ()) == len(people.scale.levels) - 1
    cuts = locked.cuts if fits else None
    return Calibration(
        name=name,
        criterion=gold.criterion,
        reference=people,
        verdicts=scores.ratings(name, people.scale, locked.threshold, cuts, gold.criterion),
        version=version_of(locked),
    )


def _contents(path: Path) -> dict[Path, bytes]:
    files = [path] if path.is_file() else (file for file in path.rglob("*") if file.is_file())
    return {file.relative_to(path): file.read_bytes() for file in files}


def waive(gate: Gate, judge: Judge, gold: GoldSet, reason: str, date: str) -> dict[str, Any]:
    """The waiver for all that stands against `gate`, and all that was waived already."""
    before = gate.waiver or {"objections": [], "rules": []}
    return {
        "reason": reason,
        "date": date,
        "kappa": round(gate.result.kappa.value or 0.0, 6),
        "objections": [*before["objections"], *gate.reasons],
        "rules": sorted({*before["rules"], *(one.rule for one in gate.violations)} - _SPENT),
        "change": _change(judge.metric, gold, Limits.of(judge.config)),
    }


def standing_waiver(
    locked: Locked | None, metric: Metric, gold: GoldSet, limits: Limits
) -> dict[str, Any] | None:
    """The entry's waiver, if the judge, its limits, cases and labels are as they were then."""
    waiver = locked.waiver if locked else None
    if waiver is None or waiver["change"] == _change(metric, gold, limits):
        return waiver
    with keyed_with_all_params():  # as 0.1.0 hashed it
        return waiver if waiver["change"] == _change(metric, gold, limits) else None


def waiver_lapsed(locked: Locked, change: Change) -> bool:
    """Whether a judge that no hash can vouch for has fallen below the kappa that was waived."""
    if locked.waiver is None or (locked.fingerprint and not change.changed):
        return False
    waived = float({**locked.figures, **locked.waiver}["kappa"])
    return (change.after.kappa.value or 0.0) < waived - Z * change.noise - 1e-6


def _change(metric: Metric, gold: GoldSet, limits: Limits) -> str:
    cases = {case.id: case.hash(metric.reads) for case in gold.cases}
    chosen = pinned(replace(limits, strict=False), ("min_kappa", "max_drop"))
    labels = gold.reference.by_case
    return digest([fingerprint(metric), metric.threshold, metric.cuts, chosen, cases, labels])

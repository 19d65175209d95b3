"""The project at a git ref: its baselines, its limits, and its cases and labels."""

from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from calibrate.calibration.gold import GoldSet
from calibrate.core.errors import listing
from calibrate.data.files import read_text
from calibrate.gating.edits import labels_of
from calibrate.gating.limits import Violation
from calibrate.project.config import FILE, JudgeConfig, Project
from calibrate.project.git import Revision
from calibrate.project.judges import Judge
from calibrate.project.lock import Lock
from calibrate.render.text import count

_READING = {"cases", "labels", "criterion", "columns", "encoding", "scale", "pass_label"}


@dataclass(frozen=True)
class BaseRevision:
    revision: Revision
    lock: Lock
    project: Project
    """Its path is where calibrate.toml then was, so that moving it sheds no baseline."""

    @classmethod
    def load(cls, ref: str, project: Project) -> "BaseRevision":
        revision = Revision.of(ref, project.root)
        paths = (
            revision.former(project.lock, project.lock.name),
            revision.former(project.path, FILE),
        )
        with TemporaryDirectory() as folder:
            lock, config = (revision.export(path, Path(folder)) for path in paths)
            then = Project.parse(
                read_text(config) if config else "", Path(f"{ref}:{paths[1].name}")
            )
            locked = Lock.load(lock, f"{ref}:{project.lock.name}") if lock else Lock()
        return cls(revision, locked, replace(then, path=paths[1]))

    @property
    def judges(self) -> dict[str, JudgeConfig]:
        return self.project.judges

    @property
    def ref(self) -> str:
        return self.revision.ref

    def vanished(self, project: Project, lock: Lock) -> tuple[list[Violation], list[str]]:
        """An objection for each judge that is gone, or a note if it was retired with a reason."""
        violations, notes = [], []
        for name in sorted(set(self.judges or self.lock.judges) - set(project.judges)):
            if (retired := lock.retired.get(name)) and retired != self.lock.retired.get(name):
                notes.append(f"{name} was retired on {retired['date']}: {retired['reason']}")
                continue
            message = (
                f"This judge is gated at {self.ref}, and is gone from {project.path.name}. To "
                f"retire it, run: calibrate accept {name} --force --reason TEXT"
            )
            violations.append(Violation(name, "inconclusive", message))
        return violations, notes

    def gold(self, judge: Judge) -> GoldSet | None:
        """The judge's cases and labels as they were. None if nothing about them has changed."""
        then, locked = self.judges.get(judge.metric.name), self.lock.judges.get(judge.metric.name)
        if then is None or then.cases is None:
            return None
        settings = then.model_dump(include=_READING)
        # To call a case an example is to remove it.
        quoted, listed = judge.metric.example_cases, getattr(then, "example_cases", ())
        examples = [c for c in quoted if (c not in locked.cases if locked else c in listed)]
        with TemporaryDirectory() as folder:
            same = settings == judge.config.model_dump(include=_READING)
            same &= len(examples) == len(quoted) and self.project.path == judge.project.path
            for key in ("cases", "labels"):
                if settings[key] and (path := self.project.file(settings[key])):
                    # A file that git does not track can only be taken as it is now.
                    copy = self.revision.export(path, Path(folder) / key) or path
                    same = same and _contents(copy) == _contents(path)
                    settings[key] = str(copy.resolve())
            if same:
                return None
            return replace(judge, config=judge.config.model_copy(update=settings)).gold(
                examples=examples
            )


def differences(then: GoldSet, now: GoldSet) -> list[str]:
    """The cases that were removed, edited or relabelled. New ones can excuse nothing."""
    texts, (old, new) = (
        {case.id: case.content() for case in now.cases},
        (labels_of(gold.human_labels) for gold in (then, now)),
    )
    kinds = {
        "removed": [case.id for case in then.cases if case.id not in texts],
        "edited": [c.id for c in then.cases if texts.get(c.id, c.content()) != c.content()],
        "relabelled": [case for case, given in old.items() if new.get(case, given) != given],
    }
    return [
        f"{count(len(ids), 'case')} {kind}: {listing(ids)}" for kind, ids in kinds.items() if ids
    ]


def _contents(path: Path) -> dict[Path, bytes]:
    files = [path] if path.is_file() else (file for file in path.rglob("*") if file.is_file())
    return {file.relative_to(path): file.read_bytes() for file in files}

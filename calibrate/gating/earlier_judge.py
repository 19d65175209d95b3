"""The accepted judge, built again so that it can be called on new cases."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager, suppress
from importlib import invalidate_caches
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

from calibrate.core.errors import InputError
from calibrate.judging.status import version_of
from calibrate.metrics.base import Metric
from calibrate.metrics.criterion import full_name
from calibrate.project.config import JudgeConfig, Project
from calibrate.project.git import Revision
from calibrate.project.judges import Judge, load_judges
from calibrate.project.lock import Locked

_ENTRY_KEYS = ("criteria", "steps")


@contextmanager
def accepted_judge(judge: Judge, locked: Locked, ref: str | None) -> Iterator[Metric]:
    """The judge that `locked` records: from today's table, from the lock itself, or from git.

    Whatever is built must have the lock's fingerprint, so a wrong guess is never called.
    """
    project, name = judge.project, judge.metric.name

    def built(table: Project) -> Metric | None:
        with suppress(InputError):
            metric = load_judges(table, [full_name(judge.metric)])[0][0].metric
            return metric if version_of(metric) == version_of(locked) else None
        return None

    for config in (project.judges[name], _as_locked(project.judges[name], locked)):
        if metric := built(Project(project.path, project.judges | {name: config}, project.dataset)):
            yield metric
            return
    for revision in _revisions(project, ref):
        with ExitStack() as stack:
            try:
                then = stack.enter_context(_checked_out(revision, project))
            except InputError:
                continue
            if metric := built(then):
                yield metric
                return
    raise InputError(
        f"the accepted {name} cannot be built from calibrate.toml, here or in git. Name a commit "
        "that has it: --against REF"
    )


def _as_locked(config: JudgeConfig, locked: Locked) -> JudgeConfig:
    """The table, with the settings that most often change put back."""
    definition = locked.definition or {}
    table = config.model_dump(exclude_unset=True) | {"threshold": locked.threshold}
    for key in _ENTRY_KEYS:
        if definition.get(key):
            table = {k: v for k, v in table.items() if k != f"{key}_file"} | {key: definition[key]}
    if isinstance(model := definition.get("model"), dict) and isinstance(model.get("model"), str):
        table |= {"model": model["model"], "params": model.get("params") or None}
    return JudgeConfig.model_validate(table)


def _revisions(project: Project, ref: str | None) -> list[Revision]:
    try:
        tip = Revision.of(ref or "HEAD", project.root)
    except InputError:
        return []
    accepted = tip.last_change(project.lock)
    return [tip, accepted] if accepted and accepted.commit != tip.commit else [tip]


@contextmanager
def _checked_out(revision: Revision, project: Project) -> Iterator[Project]:
    """The project as it was. Inside the block, the user's code is imported and reads from there."""
    top, path = revision.top.resolve(), revision.former(project.path, project.path.name).resolve()
    with TemporaryDirectory() as temporary:
        folder = Path(temporary).resolve()
        revision.check_out(folder)

        def moved(place: str | Path) -> Path:
            return folder / Path(place).resolve().relative_to(top)

        search, today = sys.path.copy(), _take_modules(top)
        here = moved(".") if _is_own(".", top) else moved(path.parent)
        sys.path[:] = [str(moved(one)) if _is_own(one, top) else one for one in search]
        invalidate_caches()
        try:
            with chdir(here if here.is_dir() else folder):
                yield Project.load(moved(path))
        finally:
            sys.path[:] = search
            _take_modules(folder)
            sys.modules.update(today)


def _take_modules(top: Path) -> dict[str, ModuleType]:
    """Forget the modules that were imported from under `top`, and give them."""
    taken = {}
    for name, module in list(sys.modules.items()):
        known = getattr(module, "__dict__", {})
        place = known.get("__file__") or next(iter(known.get("__path__") or ()), None)
        ours = name.partition(".")[0] in ("calibrate", "__main__")
        if isinstance(place, str) and not ours and _is_own(place, top):
            taken[name] = sys.modules.pop(name)
    return taken


def _is_own(place: str, top: Path) -> bool:
    """A virtual environment inside the repository is no part of the project."""
    whole = Path(place).absolute()
    return whole.is_relative_to(top) and not whole.is_relative_to(sys.prefix)

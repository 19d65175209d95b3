"""A project's files as they stand at a git ref."""

import os
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from calibrate.core.errors import InputError, listing


@dataclass(frozen=True)
class Revision:
    """The commit that `ref` names, in the repository that holds `folder`."""

    ref: str
    commit: str
    top: Path

    @classmethod
    def of(cls, ref: str, folder: Path) -> "Revision":
        top = _git(folder, "rev-parse", "--show-toplevel")
        if top.returncode:
            raise InputError(f"cannot look up {ref!r} in {folder}: {_complaint(top)}")
        found = _git(folder, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        if found.returncode:
            raise InputError(
                f"git knows no ref {ref!r}. In CI, fetch it first; actions/checkout does with "
                "fetch-depth: 0."
            )
        return cls(ref, found.stdout.decode().strip(), Path(os.fsdecode(top.stdout.strip())))

    def files(self, path: Path) -> dict[Path, bytes]:
        """The file at `path`, or every file below it, by resolved path. Empty if there was none."""
        if not (whole := path.resolve()).is_relative_to(self.top.resolve()):
            return {}
        listed = self._read("ls-tree", "-r", "-z", self.commit, "--", os.fspath(whole))
        entries = (entry.partition(b"\t") for entry in listed.split(b"\0"))
        names = (os.fsdecode(name) for about, _, name in entries if about.startswith(b"100"))
        # As a checkout would write them, through any filter such as Git LFS or git-crypt.
        return {
            self.top.resolve() / name: self._read("cat-file", "--filters", f"{self.commit}:{name}")
            for name in names
        }

    def holds(self, path: Path) -> bool:
        """Whether `path` was plain files of this repository, behind no link or submodule."""
        whole = Path(os.path.abspath(path))  # noqa: PTH100  (links must stay unresolved)
        inside = [
            one for one in (whole, *whole.parents) if self.top.resolve() in one.resolve().parents
        ]
        if not inside or inside[0] != whole or any(one.is_symlink() for one in inside):
            return False
        listed = self._read("ls-tree", "-r", "-z", self.commit, "--", os.fspath(whole.resolve()))
        return bool(listed) and all(one.startswith(b"100") for one in listed.split(b"\0")[:-1])

    def former(self, path: Path, usual_name: str) -> Path:
        """Where the file now at `path` was: there, or where one of its name has since gone."""
        if self.files(path):
            return path
        listed = self._read("ls-tree", "-r", "-z", "--name-only", self.commit).split(b"\0")
        names = (path.name, usual_name)
        paths = (self.top / one for one in map(os.fsdecode, listed) if one.split("/")[-1] in names)
        if len(gone := [one for one in paths if not one.exists()]) > 1:
            raise InputError(
                f"{path} is new since {self.ref}, and may have been any of "
                f"{listing(map(str, gone))}. Move one project at a time."
            )
        return gone[0] if gone else path

    def export(self, path: Path, into: Path) -> Path | None:
        """Copy what was at `path` to a place under `into`, and name it. None if nothing was."""
        files, top = self.files(path), self.top.resolve()
        for name, content in files.items():
            copy = into / name.relative_to(top)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
        return into / path.resolve().relative_to(top) if files else None

    def check_out(self, into: Path) -> None:
        """Write the whole commit under `into`. The repository's own index is not touched."""
        with TemporaryDirectory() as folder:
            index = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
            self._read("read-tree", self.commit, **index)
            self._read("checkout-index", "--all", f"--prefix={into}{os.sep}", **index)

    def last_change(self, path: Path) -> "Revision | None":
        """The newest commit up to this one that changed `path`."""
        if not (whole := path.resolve()).is_relative_to(self.top.resolve()):
            return None
        commit = self._read("rev-list", "-1", self.commit, "--", os.fspath(whole)).decode().strip()
        return Revision(commit[:10], commit, self.top) if commit else None

    def _read(self, *arguments: str, **settings: str) -> bytes:
        done = _git(self.top, *arguments, **settings)
        if done.returncode:
            raise InputError(f"git cannot read {self.ref!r}: {_complaint(done)}")
        return done.stdout


def _git(folder: Path, *arguments: str, **settings: str) -> subprocess.CompletedProcess[bytes]:
    command = ["git", "--literal-pathspecs", "-C", os.fspath(folder), *arguments]
    try:
        return subprocess.run(
            command,
            capture_output=True,
            stdin=subprocess.DEVNULL,
            env=os.environ | settings,
            check=False,
        )
    except (OSError, ValueError) as error:
        raise InputError(f"cannot run git: {error}.") from None


def _complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    return done.stderr.decode(errors="replace").strip().partition("\n")[0]


def merged_commits(folder: Path) -> list[str]:
    """Both sides of a merge or rebase that is under way, or of a merge just committed."""
    for sides in (("MERGE_HEAD", "HEAD"), ("REBASE_HEAD", "HEAD"), ("HEAD^2", "HEAD^1")):
        with suppress(InputError):
            return [Revision.of(side, folder).commit for side in sides]
    return []


def git_commit(folder: Path) -> str | None:
    """The commit that is checked out, or None outside a repository."""
    try:
        return Revision.of("HEAD", folder).commit
    except InputError:
        return None

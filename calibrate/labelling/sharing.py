"""Keeps people who share out the unlabelled cases from being shown the same one."""

from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from calibrate.core.errors import InputError
from calibrate.core.identity import digest


class Reservation:
    """A lock on the case in view. The system lifts it if the process ends, so none goes stale."""

    def __init__(self, labels: Path) -> None:
        self._labels = labels.resolve()
        self._lock: BaseFileLock | None = None

    def take(self, case_id: str) -> bool:
        """Hold this case in place of the last one, unless someone else holds it."""
        path = self._labels.with_name(f".{self._labels.name}.{digest(case_id)}.lock")
        if self._lock is not None and self._lock.lock_file == str(path):
            return True
        self.release()
        lock = FileLock(path, thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            return False
        except OSError as error:
            raise InputError(f"{path.parent} cannot be written to: {error.strerror}.") from None
        self._lock = lock
        return True

    def release(self) -> None:
        if self._lock is not None:
            self._lock.release()
            with suppress(OSError):
                Path(self._lock.lock_file).unlink()
            self._lock = None

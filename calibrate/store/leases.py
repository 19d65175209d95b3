"""Lets one process at a time pay for a judge's replies, so that the others can reuse them."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from calibrate.core.identity import digest
from calibrate.store.database import Database

_POLL_SECONDS = 0.05
_held: set[Path] = set()


@asynccontextmanager
async def lease(database: Database, scope: str, waiting: Callable[[], None]) -> AsyncIterator[None]:
    """Hold `scope` against other processes. The system frees it if this one dies."""
    from filelock import FileLock, Timeout

    database.open()
    path = (database.path.parent / "leases" / digest(scope)).resolve()
    lock, told = FileLock(path), False
    while path not in _held:
        try:
            lock.acquire(blocking=False)
        except Timeout:
            if not told:
                waiting()
            told = True
            await asyncio.sleep(_POLL_SECONDS)
        except (OSError, NotImplementedError):  # with no locks, the worst is to pay twice
            break
        else:
            _held.add(path)
    try:
        yield
    finally:
        if lock.is_locked:
            _held.discard(path)
            lock.release()

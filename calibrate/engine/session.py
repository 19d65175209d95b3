"""What the metrics of one run share: connections, the store and the number of workers."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Self, TypeVar

from calibrate.core.errors import InputError
from calibrate.engine.endpoint import Endpoint
from calibrate.models.base import JudgeModel
from calibrate.store.database import Database

Job = TypeVar("Job")

DEFAULT_CONCURRENCY = 32
MAX_CONCURRENCY = 1000
_GRACE_SECONDS = 5.0


class Session:
    """Use it with `async with`. The store under `root` is opened only if a reply needs it."""

    def __init__(self, root: Path, concurrency: int | None = None) -> None:
        self.concurrency = DEFAULT_CONCURRENCY if concurrency is None else concurrency
        if not 1 <= self.concurrency <= MAX_CONCURRENCY:
            raise InputError(f"concurrency runs from 1 to {MAX_CONCURRENCY}; got {concurrency}.")
        self.database = Database(root)
        self._resources = AsyncExitStack()
        self._endpoints: dict[int, Endpoint] = {}

    async def __aenter__(self) -> Self:
        self._resources.callback(self.database.close)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._resources.aclose()

    def endpoint(self, model: JudgeModel) -> Endpoint:
        if id(model) not in self._endpoints:
            self._endpoints[id(model)] = Endpoint(model, self._resources)
        return self._endpoints[id(model)]

    async def work(self, jobs: Iterable[Job], do: Callable[[Job], Awaitable[None]]) -> None:
        """Do every job, `concurrency` at a time. The first exception stops the rest."""
        queue, stopped = iter(jobs), False

        async def worker() -> None:
            for done, job in enumerate(queue):
                if stopped:
                    return
                await do(job)
                if done % 256 == 255:  # stored replies never yield, and Ctrl-C must get through
                    await asyncio.sleep(0)

        workers = [asyncio.create_task(worker()) for _ in range(self.concurrency)]
        try:
            finished, busy = await asyncio.wait(workers, return_when=asyncio.FIRST_EXCEPTION)
            stopped = True
            if busy:  # calls in flight are paid for, so give them time to be stored
                await asyncio.wait(busy, timeout=_GRACE_SECONDS)
            for task in finished:
                task.result()
        finally:
            for task in workers:
                task.cancel()
            await asyncio.gather(*workers, return_exceptions=True)

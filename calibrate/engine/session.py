"""What the metrics of one run share: connections, the store and the workers."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Hashable, Iterable, Iterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from calibrate.core.errors import InputError
from calibrate.engine.concurrency import DEFAULT_CONCURRENCY, ConcurrencyLimiter
from calibrate.engine.endpoint import Endpoint
from calibrate.engine.options import RunOptions
from calibrate.engine.sync import only_ctrl_c_cancels
from calibrate.models.base import JudgeModel, Send
from calibrate.models.hosted import HostedModel
from calibrate.store.database import Database

if TYPE_CHECKING:
    from calibrate.engine.cluster import Cluster

Job = TypeVar("Job")
T = TypeVar("T")

MAX_CONCURRENCY = 1000
BATCH_WIDTH = 100_000
"""How many measurements may wait on batches at once."""
_GRACE_SECONDS = 5.0
_LONGEST_GRACE = 120.0
_QUIET_GRACE = 0.5


class Session:
    """Use it with `async with`. The store under `root` is opened only if a reply needs it.

    Without `concurrency`, a hosted model gets as many calls at once as it turns out to take.
    """

    def __init__(
        self, root: Path, concurrency: int | None = None, options: RunOptions | None = None
    ) -> None:
        if concurrency is not None and not (
            isinstance(concurrency, int) and 1 <= concurrency <= MAX_CONCURRENCY
        ):
            raise InputError(f"concurrency runs from 1 to {MAX_CONCURRENCY}; got {concurrency!r}.")
        self.root, self.concurrency, self.options = root, concurrency, options or RunOptions()
        self.database = Database(root)
        self.cluster: Cluster | None = None
        self._resources = AsyncExitStack()
        self._endpoints: dict[int, Endpoint] = {}
        self._routes: dict[Hashable, ConcurrencyLimiter] = {}
        self._background: set[asyncio.Task[None]] = set()
        self._paying = 0
        self._graced = False
        self._error: BaseException | None = None
        self._stopped = asyncio.Event()

    async def __aenter__(self) -> Self:
        self._resources.callback(self.database.close)
        if self.options.scheduler is not None:
            from calibrate.engine.cluster import Cluster

            self.cluster = await Cluster.join(self.options.scheduler, self.root, self._resources)
            self.concurrency = self.concurrency or min(self.cluster.width, MAX_CONCURRENCY)
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            await self._wind_down(self._background)
        finally:
            await self._resources.aclose()

    def endpoint(self, model: JudgeModel) -> Endpoint:
        if id(model) not in self._endpoints:
            if (route := model.route) not in self._routes:
                most = None if self._remote(model) else model.max_concurrency
                gap = self.options.throttle
                self._routes[route] = ConcurrencyLimiter(self.concurrency, most, model.timeout, gap)
            self._endpoints[id(model)] = Endpoint(self, model, self._routes[route])
        return self._endpoints[id(model)]

    async def connect(self, model: JudgeModel) -> Send:
        if self.cluster is not None and self._remote(model):
            return self.cluster.model(model)
        return await self._resources.enter_async_context(model.connect())

    async def hold(self, resource: AbstractAsyncContextManager[T]) -> T:
        """Enter something that stays open until the session ends."""
        return await self._resources.enter_async_context(resource)

    def stop(self, error: BaseException) -> None:
        """Send no more requests, and end `work` with this error."""
        self._error = self._error or error
        self._stopped.set()

    def check(self) -> None:
        if self._error is not None:
            raise self._error

    def background(self, work: Coroutine[Any, Any, None]) -> None:
        """Run something that measurements are waiting on. Its failure stops the run."""
        self._start(work, self._background)

    @contextmanager
    def paying(self) -> Iterator[None]:
        """While in this block, a stopping run waits a little, so that what is paid for is kept."""
        self._paying += 1
        try:
            yield
        finally:
            self._paying -= 1

    async def work(self, jobs: Iterable[Job], do: Callable[[Job], Awaitable[None]]) -> None:
        """Do every job, taking each from `jobs` only when it can start. An exception stops all."""
        queue, workers = iter(jobs), set[asyncio.Task[None]]()
        drained = asyncio.Event()

        async def worker() -> None:
            for done, job in enumerate(queue):
                if len(workers) < self._width():
                    self._start(worker(), workers)
                await do(job)
                if done % 256 == 255:  # stored replies never yield, and Ctrl-C must get through
                    await asyncio.sleep(0)
                if self._error is not None:
                    return
            drained.set()

        async def finish() -> None:
            await drained.wait()
            while workers:
                await asyncio.wait(workers)

        self._start(worker(), workers)
        ends = {asyncio.create_task(finish()), asyncio.create_task(self._stopped.wait())}
        try:
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError as interruption:
            self.stop(interruption)
            raise
        finally:
            await self._wind_down({*workers, *ends}, workers)
        self.check()

    def _width(self) -> int:
        """How many jobs it takes to keep every endpoint busy."""
        width = self.concurrency or DEFAULT_CONCURRENCY
        for endpoint in self._endpoints.values():
            if endpoint.batches and self.options.batch:
                return BATCH_WIDTH
            width = max(width, endpoint.limiter.window * endpoint.n)
        return min(width + sum(route.parked for route in self._routes.values()), BATCH_WIDTH)

    def _remote(self, model: JudgeModel) -> bool:
        """A hosted model gains nothing from a cluster, and its key should not travel there."""
        return self.cluster is not None and not isinstance(model, HostedModel)

    def _start(self, work: Coroutine[Any, Any, None], tasks: set[asyncio.Task[None]]) -> None:
        def ended(task: asyncio.Task[None]) -> None:
            tasks.discard(task)
            if task.cancelled():
                self.stop(asyncio.CancelledError())
            elif (error := task.exception()) is not None:
                self.stop(error)

        tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(ended)

    async def _await_replies(self) -> None:
        """Calls in flight are paid for. A program that cancels a run cannot wait long for them."""
        self._graced, main = True, only_ctrl_c_cancels.get()
        ctrl_c = main is not None and main.cancelling() > 0
        patient = ctrl_c or not isinstance(self._error, asyncio.CancelledError)
        now, told = asyncio.get_running_loop().time, False
        started, longest = now(), _LONGEST_GRACE if patient else _GRACE_SECONDS
        while calls := self._paying + sum(route.in_flight for route in self._routes.values()):
            if now() - started > longest:
                return
            if patient and not told and now() - started > _QUIET_GRACE:
                told, quitting = True, "Ctrl-C again" if ctrl_c else "Ctrl-C"
                self.options.note(
                    f"Waiting for the calls that are paid for ({calls:,}). {quitting} drops them."
                )
            await asyncio.sleep(0.02)

    async def _wind_down(self, *groups: set[asyncio.Task[Any]]) -> None:
        """Cancel tasks. In a run that has stopped, first let the calls in flight be stored."""
        try:
            if self._error and not self._graced:
                await self._await_replies()
        finally:
            tasks = set().union(*groups)
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

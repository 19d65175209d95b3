"""Runs a judge's own code on a Dask cluster. Everything else stays on this machine."""

import asyncio
import sys
import uuid
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

from calibrate.core import watching
from calibrate.core.ask import Request
from calibrate.core.case import Case
from calibrate.core.errors import (
    CalibrateError,
    InputError,
    NoVerdictError,
    ProviderError,
    TransientError,
)
from calibrate.core.redaction import redact
from calibrate.core.score import Score
from calibrate.metrics.base import Metric
from calibrate.models.base import JudgeModel, Send

PATIENCE_SECONDS = 30.0
_LOADED_JUDGES = 4


class Cluster:
    """Sends a judge to the workers once, and then only its requests.

    Code from the project's folder travels with it. Whatever that imports must be on the workers.
    """

    def __init__(self, client: Any, address: str, root: Path, threads: int) -> None:
        self.width = max(2 * threads, 8)
        """Enough calls at once that no worker waits for its next."""
        self._client, self._address, self._root = client, address, root.resolve()
        self._sent: dict[int, tuple[object, str, Any]] = {}

    @classmethod
    async def join(cls, address: str, root: Path, resources: AsyncExitStack) -> Self:
        try:
            from distributed import Client
        except ImportError:
            raise InputError(
                "a scheduler needs the `dask` extra. In calibrate's folder, run: "
                "pip install '.[dask]'"
            ) from None
        try:
            joining = Client(address, asynchronous=True, set_as_default=False, timeout=5)
            client = await resources.enter_async_context(joining)
        except (OSError, ValueError) as error:
            raise ProviderError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        try:
            await client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
        except TimeoutError:
            await resources.aclose()
            raise ProviderError(f"the Dask scheduler at {address} has no workers.") from None
        return cls(client, address, root, sum((await client.nthreads()).values()))

    def model(self, model: JudgeModel) -> Send:
        return partial(self._run, model)

    async def measure(self, metric: Metric, case: Case) -> Score:
        score: Score = await self._run(metric, case)
        return score

    async def _run(self, judge: JudgeModel | Metric, given: Request | Case) -> Any:
        from distributed import KilledWorker

        try:
            _, name, code = self._sent.get(id(judge)) or self._send(judge)
            # Not pure: Dask would otherwise give every repeat the first one's answer.
            task = asyncio.ensure_future(self._client.submit(_work, name, code, given, pure=False))
            try:
                while not (await asyncio.wait([task], timeout=PATIENCE_SECONDS))[0]:
                    await self._client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
            finally:
                task.cancel()
            (failure, value), written = task.result()
        except KilledWorker:
            raise NoVerdictError("exception", "each worker that took this call died") from None
        except CalibrateError:
            raise
        except Exception as error:
            raise ProviderError(
                f"the Dask cluster at {self._address} failed: {type(error).__name__}: {error}\n"
                "Its workers need calibrate and the judge's own imports. The same command resumes."
            ) from None
        if (watcher := watching.current()) is not None:
            for path in written:
                watcher.wrote(path)
        if failure is not None:
            raise failure(*value)
        return value

    def _send(self, judge: object) -> tuple[object, str, Any]:
        import cloudpickle  # type: ignore[import-untyped]

        own = [module for module in list(sys.modules.values()) if self._is_the_projects(module)]
        for module in own:
            cloudpickle.register_pickle_by_value(module)
        try:
            pickled = cloudpickle.dumps(judge)
        except Exception as error:
            raise InputError(f"the judge cannot be sent to a Dask worker: {error}") from None
        finally:
            for module in own:
                cloudpickle.unregister_pickle_by_value(module)
        # As a task's result, and not scattered, it is made again when its worker dies.
        code = self._client.submit(bytes, pickled, pure=False)
        self._sent[id(judge)] = judge, uuid.uuid4().hex, code
        return self._sent[id(judge)]

    def _is_the_projects(self, module: Any) -> bool:
        name, file = (getattr(module, "__dict__", {}).get(key) for key in ("__name__", "__file__"))
        return (
            isinstance(file, str)
            and sys.modules.get(name or "") is module
            and Path(file).is_relative_to(self._root)
            and "site-packages" not in file
            and str(name).partition(".")[0] != "calibrate"
        )


_loaded: dict[str, asyncio.Task[tuple[Any, asyncio.Semaphore, AsyncExitStack]]] = {}
"""On a worker: the last few judges, so that a model's weights are read once."""


@dataclass(eq=False)
class _Writes:
    """The files that a call wrote. A log that the judge's code names is no part of the judge."""

    modules: set[str] = field(default_factory=set)
    paths: set[str] = field(default_factory=set)

    def read(self, path: str) -> None:
        """A worker's files need not be the project's, so reads are found from the source."""

    def wrote(self, path: str) -> None:
        self.paths.add(path)


async def _work(name: str, code: bytes, given: Request | Case) -> tuple[tuple[Any, Any], set[str]]:
    """On a worker: a call's outcome, and the files that it wrote."""
    with watching.watching(writes := _Writes()):
        return await _outcome(name, code, given), writes.paths


async def _outcome(name: str, code: bytes, given: Request | Case) -> tuple[Any, Any]:
    """(None, the answer), or an exception's class and its arguments."""
    _loaded[name] = loading = _loaded.pop(name, None) or asyncio.create_task(_load(code))
    if len(_loaded) > _LOADED_JUDGES:
        del _loaded[next(iter(_loaded))]
    try:
        run, places, _ = await asyncio.shield(loading)
    except CalibrateError as error:
        return ProviderError, (str(error),)
    try:
        async with places:
            return None, await run(given)
    except TransientError as error:
        return TransientError, (error.kind, str(error), error.retry_after)
    except NoVerdictError as error:
        return NoVerdictError, (error.kind, str(error))
    except CalibrateError as error:
        return ProviderError, (str(error),)
    except Exception as error:
        return NoVerdictError, ("exception", redact(f"{type(error).__name__}: {error}"))


async def _load(code: bytes) -> tuple[Any, asyncio.Semaphore, AsyncExitStack]:
    import cloudpickle

    judge, held = await asyncio.to_thread(cloudpickle.loads, code), AsyncExitStack()
    if isinstance(judge, Metric):
        return lambda case: judge.measure(case, None), asyncio.Semaphore(2**30), held  # type: ignore[arg-type]
    send = await held.enter_async_context(judge.connect())
    return send, asyncio.Semaphore(judge.max_concurrency or 2**30), held

"""Keeps a command judge's process going through a run, and finds the case that breaks it."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from calibrate.core.errors import NoVerdictError
from calibrate.metrics.process import Process

INTERRUPTED = "interrupted"
"""The error of a case that a failed process held among others. It is worth sending again."""

_FALSE_STARTS = 3
_LATER_FALSE_STARTS = 8


@dataclass
class Worker:
    """Replaces a process that fails, unless it never works. The cases it held then go singly."""

    command: Sequence[str]
    folder: Path
    env: Mapping[str, str]
    timeout: float
    resources: AsyncExitStack
    _processes: list[Process] = field(default_factory=list)
    _suspects: list[Mapping[str, Any]] = field(default_factory=list)
    _starting: asyncio.Lock = field(default_factory=asyncio.Lock)
    _alone: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def ask(self, case: Mapping[str, Any]) -> dict[str, Any]:
        """The line that answers a case."""
        if self._suspects or self._alone.locked():
            async with self._alone:
                if self._suspects:
                    if case in self._suspects:
                        self._suspects.remove(case)
                    return await self._ask(case)
        return await self._ask(case)

    async def _ask(self, case: Mapping[str, Any]) -> dict[str, Any]:
        process = await self._running()
        try:
            return await process.ask(case)
        except NoVerdictError as error:
            if process.held < 2 or self._hopeless:
                raise
            self._suspects.append(case)
            raise NoVerdictError(INTERRUPTED, str(error)) from None

    async def _running(self) -> Process:
        async with self._starting:
            if self._processes:
                if (failure := self._processes[-1].failure) is None:
                    return self._processes[-1]
                if self._hopeless:
                    raise NoVerdictError(failure.kind, str(failure))
            process = Process(Path(self.command[0]).name, self.timeout)
            await process.start(self.command, self.folder, self.env)
            self.resources.push_async_callback(process.close)
            self._processes.append(process)
            return process

    @property
    def _hopeless(self) -> bool:
        first, *later = processes = self._processes
        tries = _LATER_FALSE_STARTS if any(p.answered for p in processes) else _FALSE_STARTS
        if not later and first.failure is not None and first.failure.kind == "timeout":
            tries = 1
        return len(processes) >= tries and not any(p.answered for p in processes[-tries:])

"""The process behind a command judge: JSON lines in and out, and nothing left running after."""

import asyncio
import json
import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from calibrate.core.errors import NoVerdictError, ProviderError
from calibrate.core.redaction import redact

MAX_LINE_BYTES = 2**20
_STDERR_BYTES = 2**14
_STDERR_SHOWN = 1000
_TICK = 0.05
_EXIT_SECONDS = 2.0
# Its input ends when calibrate does, even by SIGKILL, which nothing in this process can handle.
_GUARD = ("/bin/sh", "-c", 'read line; kill -s KILL -- "-$0"')


class Process(asyncio.SubprocessProtocol):
    """One run of the command. Once it has a `failure`, it is dead and takes no more cases."""

    def __init__(self, name: str, timeout: float) -> None:
        self.failure: NoVerdictError | None = None
        self.answered = 0
        self.held = 0
        """How many cases it held when it failed."""
        self._name, self._timeout = name, timeout
        self._waiting: dict[int, asyncio.Future[dict[str, Any]]] = {}
        self._sent, self._heard_at = 0, time.monotonic()
        self._line, self._stderr = b"", b""
        self._exited = asyncio.Event()
        self._guard: subprocess.Popen[bytes] | None = None

    async def start(self, command: Sequence[str], folder: Path, env: Mapping[str, str]) -> None:
        try:
            self._transport, _ = await asyncio.get_running_loop().subprocess_exec(
                lambda: self, *command, cwd=folder, env=env, start_new_session=True
            )
        except OSError as error:
            raise ProviderError(f"cannot run {command[0]!r}: {error.strerror}.") from None
        if os.name == "posix":
            self._guard = subprocess.Popen(
                [*_GUARD, str(self._transport.get_pid())],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        self._stdin: Any = self._transport.get_pipe_transport(0)
        self._watchdog = asyncio.create_task(self._watch())

    async def ask(self, case: Mapping[str, Any]) -> dict[str, Any]:
        """The line that answers a case."""
        if not self._waiting:
            self._heard_at = time.monotonic()
        self._sent += 1
        answer = self._waiting[self._sent] = asyncio.get_running_loop().create_future()
        if not self._stdin.is_closing():
            self._stdin.write(f"{json.dumps({'id': self._sent, 'case': case})}\n".encode())
        found: dict[str, Any] = await answer
        return found

    async def close(self) -> None:
        """Let it end by itself, and then end whatever is left of it and of its children."""
        self._watchdog.cancel()
        try:
            self._stdin.close()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._exited.wait(), 0 if self._waiting else _EXIT_SECONDS)
        finally:
            self._kill()
            await self._exited.wait()
            self._transport.close()

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert isinstance(data, bytes)
        if fd == 2:
            self._stderr = (self._stderr + data)[-_STDERR_BYTES:]
            return
        *lines, self._line = (self._line + data).split(b"\n")
        for line in filter(bytes.strip, lines):
            self._hear(line)
        if len(self._line) > MAX_LINE_BYTES:
            self._fail("unreadable", "printed a line of over 1 MB")

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1 and self._line.strip():
            self._hear(self._line)

    def process_exited(self) -> None:
        self._exited.set()

    def _hear(self, line: bytes) -> None:
        if self.failure is not None:
            return
        try:
            answer = json.loads(line)
            future = self._waiting.pop(answer["id"] if type(answer["id"]) is int else 0)
        except (ValueError, LookupError, TypeError, RecursionError):
            said = redact(line.decode(errors="replace"))[:120]
            self._fail("unreadable", f"printed {said!r}, which answers no case (log to stderr)")
            return
        self.answered, self._heard_at = self.answered + 1, time.monotonic()
        if not future.done():
            future.set_result(answer)

    async def _watch(self) -> None:
        while self.failure is None:
            ended = self._exited.is_set()
            await asyncio.sleep(_TICK)  # after an exit, its last lines are still on their way
            if ended:
                self._fail("exception", f"exited with code {self._transport.get_returncode()}")
            elif self._waiting and time.monotonic() - self._heard_at > self._timeout:
                self._fail("timeout", f"answered nothing for {self._timeout:g} s")

    def _fail(self, kind: str, what: str) -> None:
        if self.failure is None:
            self.failure, self._line = NoVerdictError(kind, f"{self._name} {what}"), b""
            asyncio.get_running_loop().call_later(_TICK, self._give_up, self.failure)

    def _give_up(self, failure: NoVerdictError) -> None:
        self._kill()
        if stderr := redact(self._stderr.decode(errors="replace")).strip()[-_STDERR_SHOWN:]:
            failure.args = (f"{failure}. Its stderr: {stderr}",)
        self.held = len(self._waiting)
        for future in self._waiting.values():
            if not future.done():
                future.set_exception(NoVerdictError(failure.kind, str(failure)))
        self._waiting.clear()

    def _kill(self) -> None:
        guard, self._guard = self._guard, None
        with suppress(ProcessLookupError, PermissionError):
            if guard is not None:
                guard.kill()
                guard.communicate()
                os.killpg(self._transport.get_pid(), signal.SIGKILL)
            elif os.name != "posix":
                self._transport.kill()

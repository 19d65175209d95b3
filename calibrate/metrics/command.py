"""The command metric: a judge in any language, behind one long-lived process."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

from calibrate.core.ask import Ask
from calibrate.core.case import Case
from calibrate.core.code import note_code
from calibrate.core.errors import InputError, NoVerdictError
from calibrate.core.redaction import hidden_arguments
from calibrate.core.score import Score
from calibrate.metrics.base import Definition, texts
from calibrate.metrics.command_files import CommandFiles
from calibrate.metrics.function import CodeMetric
from calibrate.metrics.worker import Worker


@dataclass(frozen=True)
class Command(CodeMetric):
    """A judge in any language: one process, run with no shell, that answers lines of JSON.

    Each line in is `{"id": N, "case": {...}}`. Each line out, in any order, has that `id` and a
    `verdict`, `verdicts` by criterion, or an `error`; and perhaps `reason` and `cost_usd`.

    The other arguments are those of `Metric`.

    Args:
        command: The program and its arguments. It runs in the project's folder.
        timeout: The seconds that it may go without answering any case, before it is ended.
        scale: The scale of its verdicts, such as `"1-5"`. By default, binary.
        pass_label: The good label, where that is not yes, true or the top of the scale.
        verdicts: For a judge of several criteria, each one's `scale`, `pass_label` and `threshold`.
        needs: The fields that a case must have.
        version: With one, or with `depends_on`, verdicts are reused until a file of it changes.

    Example:
        >>> Command(["node", "judge.js"], scale="1-5").labels.high
        5
    """

    command: Sequence[str]
    _: KW_ONLY
    timeout: float = 120.0

    def __post_init__(self) -> None:
        if isinstance(self.command, str):
            raise InputError('command is a list, as in ["node", "judge.js"]: no shell splits it.')
        object.__setattr__(self, "command", texts("command", self.command))
        if not isinstance(self.timeout, int | float) or not self.timeout > 0:
            raise InputError(f"timeout is a number of seconds above 0; got {self.timeout!r}.")
        super().__post_init__()

    def definition(self) -> Definition | None:
        if not note_code(None, self.version):
            return None
        command = hidden_arguments(self.command)
        return {"metric": "command", "command": command, "version": self.version, **self._reading}

    async def measure(self, case: Case, ask: Ask) -> Score:
        async with self.connect() as send:
            return await send(case)

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Callable[[Case], Awaitable[Score]]]:
        """Hold the process for a run. One that fails is replaced, unless it never works."""
        folder = self._sources.root if self._sources else Path.cwd()
        async with AsyncExitStack() as held:
            files = CommandFiles(self.command, folder)
            held.callback(files.close)
            worker = Worker(self.command, folder, files.env, self.timeout, held)

            async def send(case: Case) -> Score:
                fields = case.model_dump(mode="json", exclude={"flaky"}, exclude_none=True)
                try:
                    answer = await worker.ask(fields)
                finally:
                    files.report()
                return self._answered(answer)

            yield send

    def _answered(self, answer: dict[str, Any]) -> Score:
        if answer.keys().isdisjoint(("verdict", "verdicts", "error")):
            raise NoVerdictError("unreadable", "its answer has no verdict, verdicts or error")
        return self._from_answer(answer)

"""One stored run from a pytest run, gathered in the process that prints."""

import json
from pathlib import Path

import pytest

from calibrate.core.identity import digest
from calibrate.evaluation.case_result import from_rows
from calibrate.evaluation.recorder import Recorder
from calibrate.evaluation.result import Evaluation
from calibrate.project.config import default_root
from calibrate.project.git import git_commit
from calibrate.render.terminal import terminal
from calibrate.render.view import view_of
from calibrate.store.database import StoreError
from calibrate.store.runs import Rows, Run, add_items

DATASET = "tests"
_NAME = "calibrate-gatherer"


class Gatherer:
    def __init__(self, config: pytest.Config, started_at: float) -> None:
        flags = config.option
        root = default_root(Path(flags.calibrate_start))
        run = Run("pytest", flags.calibrate_identifier, started_at, git_commit(root), DATASET)
        self.recorder = Recorder(run, root if flags.calibrate_tracking else None)
        self.result: Evaluation | None = None
        self.trouble: str | None = None
        self._asked: set[tuple[str, str]] = set()
        self._items: list[list[str | None]] = []
        self._position = 0

    def add(self, attached: str) -> None:
        payload = json.loads(attached)
        self.trouble = self.trouble or payload.get("trouble")
        self.recorder.add_judges(payload.get("judges", ()))
        self._items += [payload["item"]] if payload.get("item") else []
        for rows in payload.get("rows", ()):
            result = from_rows(Rows(*rows))
            result.position, self._position = self._position, self._position + 1
            self._asked.add((result.name, result.item_id))
            try:
                self.recorder.add(result)
            except StoreError as error:
                self._give_up(error)

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        ended = exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
        whole = ended and not (session.shouldfail or session.shouldstop)
        self.recorder.run.dataset_version = digest(sorted(self._asked), 12)
        try:
            if self.recorder.database is not None:
                add_items(self.recorder.database, DATASET, self._items)
            self.result = self.recorder.finish(whole=whole)
        except StoreError as error:
            self._give_up(error)
            self.result = self.recorder.finish(whole=whole)

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        terminalreporter.section("calibrate")
        if self.result is not None and self.result.summary.results:
            terminalreporter.write_line(terminal(view_of(self.result), 0))
        if self.trouble is not None:
            terminalreporter.write_line(
                f"Could not record this run in full: {self.trouble}", yellow=True
            )

    def _give_up(self, error: StoreError) -> None:
        self.trouble = self.trouble or str(error)
        self.recorder.stop_storing()


def gatherer(config: pytest.Config, started_at: float) -> Gatherer:
    """The run's gatherer, which is made when the first result arrives."""
    if not isinstance(found := config.pluginmanager.get_plugin(_NAME), Gatherer):
        config.pluginmanager.register(found := Gatherer(config, started_at), _NAME)
    return found

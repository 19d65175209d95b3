"""Opening the store, and turning SQLite's failures into messages."""

import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from calibrate.core.errors import CalibrateError
from calibrate.store.migrations import MIGRATIONS

FOLDER = ".calibrate"
_APPLICATION_ID = 0x43414C42  # "CALB"
_BUSY_SECONDS = 60


class StoreError(CalibrateError):
    """The store cannot be read or written."""


class Database:
    """`.calibrate/calibrate.db` under `root`, made on first use. Several processes may share it."""

    def __init__(self, root: Path) -> None:
        self.path = root / FOLDER / "calibrate.db"
        self._connection: sqlite3.Connection | None = None
        self._writable = False

    def execute(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        """Run one statement. Outside `transaction` it is committed at once."""
        try:
            return (self._connection or self._open()).execute(sql, values).fetchall()
        except (sqlite3.Error, OSError) as error:
            raise self._explain(error) from None

    def execute_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        """Run one statement for each row."""
        try:
            (self._connection or self._open()).executemany(sql, rows)
        except (sqlite3.Error, OSError) as error:
            raise self._explain(error) from None

    def insert(self, table: str, rows: Iterable[Sequence[object]], width: int) -> None:
        """Add rows of `width` values to a table, which may be followed by its columns' names."""
        self.execute_many(f"INSERT INTO {table} VALUES ({', '.join('?' * width)})", rows)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.execute("BEGIN IMMEDIATE")
        try:
            yield
            self.execute("COMMIT")
        finally:
            if self._connection is not None and self._connection.in_transaction:
                self._connection.rollback()

    def open(self) -> None:
        """Make sure now that the store can be written."""
        if not self._writable:
            with self.transaction():
                self.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            self._writable = True

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _open(self) -> sqlite3.Connection:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if not (ignore := self.path.with_name(".gitignore")).exists():
            ignore.write_text("*\n")
        self._connection = sqlite3.connect(self.path, timeout=_BUSY_SECONDS, isolation_level=None)
        try:
            outdated = self._version() < len(MIGRATIONS)
            _use_write_ahead_log(self._connection)
            if outdated:
                self._migrate(self._connection)
        except BaseException:
            self.close()
            raise
        return self._connection

    def _version(self) -> int:
        ((version, owner, tables),) = self.execute(
            "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_user_version, pragma_application_id"
        )
        if version > len(MIGRATIONS):
            raise StoreError(
                f"{self.path} was written by a newer calibrate (format {version}; this one reads "
                f"up to {len(MIGRATIONS)}). Upgrade calibrate. The file was left as it is."
            )
        if tables and owner != _APPLICATION_ID:
            raise StoreError(f"{self.path} is some other program's database. Move it away.")
        return int(version)

    def _migrate(self, connection: sqlite3.Connection) -> None:
        with self.transaction():
            for step in MIGRATIONS[self._version() :]:
                for statement in step:
                    if isinstance(statement, str):
                        self.execute(statement)
                    else:
                        statement(connection)
            self.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            self.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _explain(self, error: Exception) -> StoreError:
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            return StoreError(
                f"{self.path} is damaged ({error}), and was left as it is. Restore it from a "
                "backup, or move it away to start again."
            )
        return StoreError(
            f"{self.path} cannot be used: {error}. Check the disk's free space and the folder's "
            "permissions; the same command then resumes."
        )


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """A commit then costs microseconds and survives the death of the process."""
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            # Changing the mode does not wait for another process, as other statements do.
            if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
    connection.execute("PRAGMA synchronous = NORMAL")

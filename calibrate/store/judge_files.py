"""The files that a judge's own code read while it gave a generation of samples."""

from collections.abc import Mapping

from calibrate.store.database import Database


def read_files(database: Database, generation: int) -> dict[str, str]:
    sql = "SELECT path, hash FROM judge_files WHERE generation = ?"
    return dict(database.execute(sql, (generation,)))


def save_files(
    database: Database, generation: int, before: Mapping[str, str], after: Mapping[str, str]
) -> None:
    """A file keeps the hash under which it was first read, so that a later edit ends reuse."""
    gone = [(generation, path) for path in before if path not in after]
    new = [(generation, path, mark) for path, mark in after.items() if path not in before]
    with database.transaction():
        database.execute_many("DELETE FROM judge_files WHERE generation = ? AND path = ?", gone)
        database.execute_many("INSERT OR IGNORE INTO judge_files VALUES (?, ?, ?)", new)

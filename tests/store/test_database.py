import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from calibrate.store.database import Database, StoreError
from tests.support.judging import counting, run

FILE = Path(".calibrate/calibrate.db")


def sql(statement):
    with closing(sqlite3.connect(FILE)) as connection:
        return connection.execute(statement).fetchall()


def overwritten():
    FILE.write_bytes(b"not a database " * 100)


def cut_short():
    FILE.write_bytes(FILE.read_bytes()[:5000])


def newer():
    sql("PRAGMA user_version = 999")


def foreign():
    FILE.unlink()
    sql("CREATE TABLE theirs (x)")


@pytest.mark.parametrize(
    ("harm", "said"),
    [
        (overwritten, "damaged"),
        (cut_short, "damaged"),
        (newer, "Upgrade"),
        (foreign, "other program"),
    ],
)
def test_a_store_that_cannot_be_read_is_named_and_left_as_it_is(harm, said):
    model, prompts = counting()
    run(model)
    harm()
    before = FILE.read_bytes()
    with pytest.raises(StoreError, match=said):
        run(model, fresh=True)
    assert (FILE.read_bytes(), len(prompts)) == (before, 6)


def test_a_store_that_cannot_be_made_costs_no_call():
    Path(".calibrate").write_text("in the way")
    model, prompts = counting()
    with pytest.raises(StoreError, match="cannot be used"):
        run(model)
    assert prompts == []


def test_a_full_disk_loses_only_the_calls_in_flight(monkeypatch):
    model, prompts = counting()
    opened = Database.open

    def nearly_full(database):
        opened(database)
        database.execute("PRAGMA max_page_count = 1")  # no more pages than it has now

    with monkeypatch.context() as patch, pytest.raises(StoreError, match="full.*free space"):  # noqa: PT012, RUF043
        patch.setattr(Database, "open", nearly_full)
        run(model, 300, concurrency=4)
    assert 0 < len(prompts) < 300
    assert run(model, 300).errors == 0
    assert len(prompts) <= 300 + 4


def test_the_store_keeps_itself_out_of_git():
    run(counting()[0])
    assert FILE.with_name(".gitignore").read_text() == "*\n"

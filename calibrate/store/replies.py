"""Stored replies, grouped into generations."""

import json
import time
from typing import NamedTuple

from calibrate.core.ask import Reply
from calibrate.store.database import Database


class Stored(NamedTuple):
    reply: Reply
    received_at: float
    seconds: float


class SampleEpoch:
    """One judge's samples from one period. Only the newest is read, so drift is never blended.

    `fresh` starts another, unless the newest was interrupted. `since` is the date of samples kept
    elsewhere, as in the lock: an older generation gives way to one that continues those. Nothing
    is written until the first reply is.
    """

    def __init__(
        self, database: Database, scope: str, *, fresh: bool = False, since: float | None = None
    ) -> None:
        self.database, self.scope = database, scope
        self.id: int | None = None
        self.opened_at = round(time.time() if fresh or since is None else since, 3)
        self._replaces, opened_at, finished = self._newest()
        outdated = since is not None and (opened_at <= since if fresh else opened_at < since)
        if self._replaces and not outdated and not (fresh and finished):
            self.id, self.opened_at = self._replaces, opened_at

    def finish(self) -> None:
        """Mark that the run which used this generation reached its end."""
        if self.id is not None:
            self.database.execute("UPDATE generations SET finished = 1 WHERE id = ?", (self.id,))

    def _newest(self) -> tuple[int, float, bool]:
        sql = "SELECT id, opened_at, finished FROM generations WHERE scope = ? ORDER BY id DESC"
        stored = self.database.path.exists()
        rows = self.database.execute(f"{sql} LIMIT 1", (self.scope,)) if stored else []
        return rows[0] if rows else (0, 0.0, False)

    def opened(self) -> int:
        """The generation's id, once it has been written."""
        if self.id is not None:
            return self.id
        with self.database.transaction():
            if self._newest()[0] == self._replaces:  # or else another process has opened it
                self.database.execute(
                    "INSERT INTO generations (scope, opened_at) VALUES (?, ?)",
                    (self.scope, self.opened_at),
                )
            newest = self._newest()
        self.id, self.opened_at, _ = newest
        return self.id

    def typical_reply(self) -> float | None:
        """The mean length in tokens of this judge's replies, if it has given any."""
        sql = (
            "SELECT avg(output_tokens) FROM (SELECT output_tokens FROM replies "
            "WHERE generation = ? AND output_tokens > 0 LIMIT 1000)"
        )
        known = self.id or self._replaces
        return self.database.execute(sql, (known,))[0][0] if known else None

    def attempts(self, key: str) -> list[Stored]:
        """Every reply to one request, newest first."""
        if self.id is None:
            return []
        rows = self.database.execute(
            "SELECT text, stop, model, response_id, input_tokens, output_tokens, cost_usd, details,"
            " received_at, seconds FROM replies WHERE generation = ? AND key = ? "
            "ORDER BY id DESC",
            (self.id, key),
        )
        return [
            Stored(Reply(*row[:7], json.loads(row[7]) if row[7] else {}), *row[8:])  # type: ignore[call-arg]
            for row in rows
        ]


class CacheKey(NamedTuple):
    """Where a reply is filed. Without a generation, it is not."""

    generation: SampleEpoch | None
    key: str
    case_id: str
    repeat: int

    def row(self) -> tuple[object, ...]:
        return self.generation and self.generation.opened(), *self[1:]

    def add(self, database: Database, stored: Stored) -> None:
        if self.generation is not None:
            add_reply(database, self.row(), stored)


def add_reply(database: Database, place: tuple[object, ...], stored: Stored) -> None:
    reply = stored.reply
    database.execute(
        "INSERT INTO replies VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            *place,
            stored.received_at,
            stored.seconds,
            reply.text,
            reply.stop,
            str(reply.model),
            str(reply.id),
            reply.input_tokens,
            reply.output_tokens,
            reply.cost_usd,
            json.dumps(dict(reply.details), default=str) if reply.details else None,
        ),
    )

"""Stored replies, grouped into generations."""

import json
import time
from dataclasses import dataclass
from typing import NamedTuple

from calibrate.core.ask import Reply
from calibrate.store.database import Database


class Stored(NamedTuple):
    reply: Reply
    received_at: float
    seconds: float


@dataclass(frozen=True)
class Generation:
    """One judge's samples from one period. Only the newest is read, so drift is never blended."""

    database: Database
    id: int

    @classmethod
    def newest(cls, database: Database, scope: str, *, fresh: bool = False) -> "Generation":
        """The newest generation for `scope`. `fresh` opens another, unless that was interrupted."""
        with database.transaction():
            rows = database.execute(
                "SELECT id, finished FROM generations WHERE scope = ? ORDER BY id DESC LIMIT 1",
                (scope,),
            )
            if rows and not (fresh and rows[0][1]):
                return cls(database, rows[0][0])
            database.execute(
                "INSERT INTO generations (scope, opened_at) VALUES (?, ?)", (scope, time.time())
            )
            return cls(database, database.execute("SELECT last_insert_rowid()")[0][0])

    def finish(self) -> None:
        """Mark that the run which used this generation reached its end."""
        self.database.execute("UPDATE generations SET finished = 1 WHERE id = ?", (self.id,))

    def attempts(self, key: str) -> list[Stored]:
        """Every reply to one request, oldest first."""
        rows = self.database.execute(
            "SELECT text, stop, model, response_id, input_tokens, output_tokens, cost_usd, details,"
            " received_at, seconds FROM replies WHERE generation = ? AND key = ? ORDER BY id",
            (self.id, key),
        )
        return [
            Stored(Reply(*row[:7], json.loads(row[7]) if row[7] else {}), *row[8:])  # type: ignore[call-arg]
            for row in rows
        ]

    def add(self, key: str, case_id: str, repeat: int, stored: Stored) -> None:
        reply = stored.reply
        self.database.execute(
            "INSERT INTO replies VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                self.id,
                key,
                case_id,
                repeat,
                stored.received_at,
                stored.seconds,
                reply.text,
                reply.stop,
                reply.model,
                reply.id,
                reply.input_tokens,
                reply.output_tokens,
                reply.cost_usd,
                json.dumps(dict(reply.details)) if reply.details else None,
            ),
        )

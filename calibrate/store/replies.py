"""Stored replies, grouped into generations, and the batched requests that still await one."""

import json
import time
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from calibrate.core.ask import Reply
from calibrate.core.redaction import redact, redacted, secret_spans
from calibrate.store.database import Database

LONGEST_PAUSE = 12 * 3600
"""Seconds. Under a day, so that a nightly run never goes on from the last night's."""
LONGEST_RUN = 7 * 24 * 3600


class Stored(NamedTuple):
    reply: Reply
    received_at: float
    seconds: float


class SampleEpoch:
    """One judge's samples from one period. Only the newest is read, so drift is never blended.

    `fresh` starts another, unless the newest was interrupted just now. `since` is the date of
    samples kept elsewhere, as in the lock: an older generation gives way to one that continues
    those. Nothing is written until the first reply is.
    """

    def __init__(
        self, database: Database, scope: str, *, fresh: bool = False, since: float | None = None
    ) -> None:
        self.database, self.scope = database, scope
        self.id: int | None = None
        self.opened_at = round(time.time() if fresh or since is None else since, 3)
        self._replaces, opened_at, finished = self._newest()
        outdated = since is not None and (opened_at <= since if fresh else opened_at < since)
        if self._replaces and not outdated and not (fresh and (finished or self._is_stale())):
            self.id, self.opened_at = self._replaces, opened_at

    def _is_stale(self) -> bool:
        """Whether an unfinished run is too old to pass for a fresh one. A batch may yet be out."""
        now, newest = time.time(), (self._replaces,)
        sql = "SELECT min(received_at), max(received_at) FROM replies WHERE generation = ?"
        first, last = self.database.execute(sql, newest)[0]
        sql = "SELECT max(submitted_at) FROM batched WHERE generation = ?"
        (sent,) = self.database.execute(sql, newest)[0]
        if now - (first or sent or now) > LONGEST_RUN:
            return True
        return sent is None and now - (last or now) > LONGEST_PAUSE

    def finish(self) -> None:
        """Mark that the run which used this generation reached its end."""
        if self.id is not None:
            self.database.execute("UPDATE generations SET finished = 1 WHERE id = ?", (self.id,))

    def _newest(self) -> tuple[int, float, bool]:
        sql = "SELECT id, opened_at, finished FROM generations WHERE scope = ? ORDER BY id DESC"
        stored = self.database.path.exists()
        rows = self.database.execute(f"{sql} LIMIT 1", (self.scope,)) if stored else []
        return rows[0] if rows else (0, 0.0, False)

    def catch_up(self) -> None:
        """Join the generation that another process has opened since this one was made."""
        if self.id is None and (newest := self._newest())[0] != self._replaces:
            self.id, self.opened_at, _ = newest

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
    reply = _without_secrets(stored.reply)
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


def _without_secrets(reply: Reply) -> Reply:
    """A judge may quote a key from a case, and its tokens then spell the key out again."""
    text = redact(reply.text)
    if text == reply.text and not reply.details:
        return reply
    details = {name: redacted(one) for name, one in reply.details.items() if name != "tokens"}
    if tokens := list(reply.tokens):
        secret, at = secret_spans("".join(token for token, _ in tokens)), 0
        for place, (token, _) in enumerate(tokens if secret else ()):
            if any(start < at + len(token) and at < end for start, end in secret):
                tokens[place] = "*", {}
            at += len(token)
        details["tokens"] = tokens
    return replace(reply, text=text, details=details)


class Batched(NamedTuple):
    custom_id: str
    place: CacheKey
    refused: frozenset[str]
    """The features that were left out of the request, because the provider refuses them."""


def save_batch(database: Database, batch: str, model: str, requests: Iterable[Batched]) -> None:
    now = time.time()
    rows = [(batch, name, now, model, *at.row(), " ".join(left)) for name, at, left in requests]
    with database.transaction():
        database.execute_many("INSERT INTO batched VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)


def outstanding_batches(database: Database, model: str) -> dict[str, float]:
    """When each of a model's batches was submitted."""
    sql = "SELECT batch, min(submitted_at) FROM batched WHERE model = ? GROUP BY batch"
    return dict(database.execute(sql, (model,))) if database.path.exists() else {}


def find_batched(database: Database, place: CacheKey) -> tuple[str, str] | None:
    """The batch and the custom id of the request for a place, if one is out."""
    sql = "SELECT batch, custom_id FROM batched WHERE generation = ? AND key = ? LIMIT 1"
    rows = database.execute(sql, (place.generation and place.generation.id, place.key))
    return rows[0] if rows else None


def take_batch(
    database: Database, batch: str
) -> dict[str, tuple[tuple[object, ...], frozenset[str]]]:
    """Remove a batch's requests, and give each one's place, as a row, and refused features."""
    rows = database.execute(
        "SELECT custom_id, refused, generation, key, case_id, repeat FROM batched WHERE batch = ?",
        (batch,),
    )
    database.execute("DELETE FROM batched WHERE batch = ?", (batch,))
    return {name: (tuple(place), frozenset(refused.split())) for name, refused, *place in rows}

"""Requests that were sent in a batch whose results have not been collected."""

import time
from collections.abc import Iterable
from typing import NamedTuple

from calibrate.store.database import Database
from calibrate.store.replies import CacheKey


class Batched(NamedTuple):
    custom_id: str
    place: CacheKey
    refused: frozenset[str]
    """The features that were left out of the request, because the provider refuses them."""


def save(database: Database, batch: str, model: str, requests: Iterable[Batched]) -> None:
    now = time.time()
    rows = [(batch, name, now, model, *at.row(), " ".join(left)) for name, at, left in requests]
    with database.transaction():
        database.execute_many("INSERT INTO batched VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)


def outstanding(database: Database, model: str) -> dict[str, float]:
    """When each of a model's batches was submitted."""
    sql = "SELECT batch, min(submitted_at) FROM batched WHERE model = ? GROUP BY batch"
    return dict(database.execute(sql, (model,))) if database.path.exists() else {}


def find(database: Database, place: CacheKey) -> tuple[str, str] | None:
    """The batch and the custom id of the request for a place, if one is out."""
    sql = "SELECT batch, custom_id FROM batched WHERE generation = ? AND key = ? LIMIT 1"
    rows = database.execute(sql, (place.generation and place.generation.id, place.key))
    return rows[0] if rows else None


def take(database: Database, batch: str) -> dict[str, tuple[tuple[object, ...], frozenset[str]]]:
    """Remove a batch's requests, and give each one's place, as a row, and refused features."""
    rows = database.execute(
        "SELECT custom_id, refused, generation, key, case_id, repeat FROM batched WHERE batch = ?",
        (batch,),
    )
    database.execute("DELETE FROM batched WHERE batch = ?", (batch,))
    return {name: (tuple(place), frozenset(refused.split())) for name, refused, *place in rows}

"""What endpoints and batches need from the `Session` that owns them."""

from collections.abc import Coroutine
from contextlib import AbstractContextManager
from typing import Any, Protocol

from calibrate.engine.options import RunOptions
from calibrate.models.base import JudgeModel, Send
from calibrate.store.database import Database


class SessionServices(Protocol):
    options: RunOptions
    database: Database

    async def connect(self, model: JudgeModel) -> Send: ...
    def check(self) -> None: ...
    def background(self, work: Coroutine[Any, Any, None]) -> None: ...
    def paying(self) -> AbstractContextManager[None]: ...

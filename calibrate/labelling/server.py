"""The labelling page's server. It answers only its own page, on this machine."""

import asyncio
import re
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from importlib.resources import files
from typing import Any, Literal

from aiohttp import web
from markdown_it import MarkdownIt
from pydantic import BaseModel, Field, ValidationError

from calibrate.core.errors import InputError
from calibrate.labelling.question import Question
from calibrate.labelling.session import LabellingSession
from calibrate.render.html import viewer

HOST = "127.0.0.1"
MAX_NOTE_CHARS = 10_000

_MOST_LISTED = 100
_FILES = {
    "": ("text/html", "index.html", ()),
    "page.js": ("text/javascript", "page.js", viewer.SCRIPTS),
    "page.css": ("text/css", "page.css", viewer.STYLES),
}
"""By address: the type, the page's own file, and the viewer's files that go before it."""
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_WHOLE = re.compile(r"-?[0-9]+")
_KEYS = "123456789abcdefghijkmopqtvwxyz"  # l, n, r, s and u are the page's own


class Move(BaseModel):
    """What the page asks for. `turn` is that of the state that it was showing."""

    action: Literal["label", "skip", "undo", "again", "revisit"]
    turn: int
    choices: list[str] = []
    """An answer to each question."""
    at: int = -1
    """Which case to revisit, by its place in the sitting's order."""
    note: str = Field("", max_length=MAX_NOTE_CHARS)


class Page:
    """The handlers. None awaits between reading the session and changing it, so moves never mix."""

    def __init__(self, session: LabellingSession) -> None:
        self.session, self.turn = session, 0
        self.token = secrets.token_urlsafe(24)

    def app(self) -> web.Application:
        @web.middleware
        async def guard(
            request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
        ) -> web.StreamResponse:
            if not self._admits(request):
                raise web.HTTPForbidden(text="Open the address that `calibrate label` printed.")
            response = await handler(request)
            response.headers.update(_HEADERS)
            return response

        app = web.Application(middlewares=[guard])
        app.router.add_get("/{token}/task", self._task)
        app.router.add_get("/{token}/labelled", self._labelled)
        app.router.add_post("/{token}/move", self._move)
        app.router.add_get("/{token}/{file:.*}", self._file)
        return app

    def _admits(self, request: web.Request) -> bool:
        own = f"http://{request.host}"
        return (
            secrets.compare_digest(ascii(request.match_info.get("token")), ascii(self.token))
            and request.host.partition(":")[0] in (HOST, "localhost")  # against DNS rebinding
            and request.headers.get("Origin", own) == own
        )

    async def _file(self, request: web.Request) -> web.Response:
        if request.match_info["file"] not in _FILES:
            raise web.HTTPNotFound
        kind, name, shared = _FILES[request.match_info["file"]]
        own = files(__package__).joinpath("page", name).read_text("utf-8")
        return web.Response(text=viewer.assets(*shared) + own, content_type=kind)

    async def _task(self, request: web.Request) -> web.Response:
        session, task = self.session, self.session.task
        markdown = MarkdownIt("js-default").disable("image")  # this preset escapes raw HTML
        about = {
            "annotator": session.annotator,
            "guide": markdown.render(task.guide),
            "file": task.file.path.name,
            "settle": session.settle,
            "questions": list(map(_question, task.questions)),
        }
        return web.json_response({"task": about, "state": self._state()})

    async def _labelled(self, request: web.Request) -> web.Response:
        found = self.session.labelled(request.query.get("search", ""))
        listed = list(map(self.session.outline, found[:_MOST_LISTED]))
        return web.json_response({"total": len(found), "cases": listed})

    async def _move(self, request: web.Request) -> web.Response:
        try:
            move = Move.model_validate_json(await request.read())
        except ValidationError as error:
            return self._reply(400, f"Not saved: {error.errors()[0]['msg']}.")
        session = self.session
        if move.turn != self.turn:
            return self._reply(409, "Not saved: another tab had moved on. This is the next case.")
        try:
            if move.action == "again":
                session.return_to_skipped()
            elif move.action == "undo" and session.steps:
                session.undo()
            elif move.action == "revisit" and session.may_revisit(move.at):
                session.revisit(move.at, move.note)
            elif move.action == "skip" and session.current:
                session.answer(None, move.note)
            elif move.action == "label" and session.current and session.offers(move.choices):
                session.answer(move.choices, move.note)
            else:
                return self._reply(400, "Not saved: that move is not on offer.")
        except InputError as error:
            # The reason may quote other people's rows, so it goes to the terminal alone.
            request.app.logger.error("Not saved: %s", error)
            return self._reply(
                503,
                f"Not saved: {session.task.file.path.name} cannot be updated. "
                "The terminal says why. "
                "If it is open in a spreadsheet, close it, then answer again.",
            )
        self.turn += 1
        return self._reply(200, None)

    def _reply(self, status: int, error: str | None) -> web.Response:
        return web.json_response({"state": self._state(), "error": error}, status=status)

    def _state(self) -> dict[str, Any]:
        session = self.session
        return {
            "turn": self.turn,
            "done": session.done,
            "total": session.total,
            "skipped": len(session.skipped),
            "last": {"choices": session.steps[-1].choices} if session.steps else None,
            "case": session.shown(session.current) if session.current else None,
            "revisiting": session.revisiting is not None,
        }


def _question(question: Question) -> dict[str, Any]:
    """A number is typed as itself, and every other label has a key."""
    choices, spare = question.choices, iter(_KEYS)
    if any(map(_WHOLE.fullmatch, choices)):
        spare = (key for key in _KEYS if not key.isdigit())
    keys = [choice if _WHOLE.fullmatch(choice) else next(spare, None) for choice in choices]
    return {
        "criterion": question.criterion,
        "wording": question.wording,
        "scale": question.scale.kind,
        "choices": [{"choice": c, "key": key} for c, key in zip(choices, keys, strict=True)],
    }


@asynccontextmanager
async def listening(session: LabellingSession, port: int = 0) -> AsyncIterator[str]:
    """Serve the page for as long as the block runs, at the address that this yields."""
    page = Page(session)
    runner = web.AppRunner(page.app(), access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        session.reserve()
        try:
            await web.TCPSite(runner, HOST, port).start()
        except OSError as error:
            raise InputError(f"cannot listen on port {port}: {error.strerror}.") from None
        yield f"http://{HOST}:{runner.addresses[0][1]}/{page.token}/"
    finally:
        session.close()
        await runner.cleanup()


async def serve(session: LabellingSession, port: int, ready: Callable[[str], None]) -> None:
    """Serve until interrupted."""
    async with listening(session, port) as address:
        await asyncio.to_thread(ready, address)  # a terminal's browser blocks until it is closed
        await asyncio.Event().wait()

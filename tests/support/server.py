"""A simulated judge on 127.0.0.1, speaking OpenAI's chat completions and Anthropic's messages.

    with JudgeServer(lambda call: {"reason": "", "verdict": "yes"}) as server:
        judge = Rubric("The answer is polite.", model=server.model("anthropic"))
        ...
        assert len(server.calls) == 10

For benchmarks: python -m tests.support.server --port 8100 --latency-ms 200
"""

import argparse
import asyncio
import json
import random
import socket
import threading
import time
import zlib
from collections import Counter
from contextlib import suppress
from dataclasses import replace

from tests.support.batches import EXPIRE, Batches
from tests.support.wire import (
    Answer,
    Call,
    Failure,
    bounded,
    completion,
    instance,
    output_tokens,
    provider_at,
    written,
)

__all__ = ["DROP", "EXPIRE", "HANG", "Answer", "Failure", "JudgeServer", "instance"]

DROP, HANG = "drop", "hang"
"""In place of a reply: close the connection, or never answer."""

_COMPLETIONS = ("/chat/completions", "/messages", "/decisions", "/invoke", ":rawPredict")
_SPOILED = {
    "truncated": lambda a: replace(a, text=written(a)[:-3], stop="truncated"),
    "fenced": lambda a: replace(a, text=f"Here it is:\n```json\n{written(a)}\n```"),
    "empty": lambda a: replace(a, text=None),
    "refused": lambda a: replace(a, text="I cannot help with that.", stop="refused"),
}


def valid_reply(call):
    """An instance of the request's schema, with the first value of every enum."""
    return instance(call.schema) if call.schema else {"reason": "Simulated.", "verdict": "yes"}


def varied_reply(flip=0.0, seed=0):
    """Like `valid_reply`, but the prompt picks each enum's value, or chance does at rate `flip`."""
    chance = random.Random(seed)

    def reply(call):
        steady = random.Random(zlib.crc32(call.prompt.encode()))
        pick = chance.choice if chance.random() < flip else steady.choice
        return instance(call.schema, pick) if call.schema else {"verdict": pick(["yes", "no"])}

    return reply


class JudgeServer:
    """Runs in a thread while its `with` block does. Its attributes may be changed meanwhile.

    `reply` is a function of the `Call`, a list to be served in order (its last item for ever), or
    one reply. A reply is text, a dict to send as JSON, an `Answer`, a `Failure`, DROP or HANG.
    `faults` gives rates, as in {429: 0.2, 500: 0.05, "drop": 0.01}; the others are "hang",
    "truncated", "fenced", "empty" and "refused". Past `rps` requests a second it answers 429.
    With a `key`, any other gets 401. `most_choices` caps `n`, as some servers silently do.
    With `billing`, it caches prompts, keeps to a request's bound, and charges as providers do.
    """

    def __init__(
        self,
        reply=valid_reply,
        *,
        latency=0.0,
        faults=None,
        rps=None,
        key=None,
        most_choices=128,
        seed=0,
        port=0,
        record=True,
        billing=None,
    ):
        self.billing = billing
        self.reply, self.latency, self.faults = reply, latency, faults or {}
        self.rps, self.key, self.most_choices, self.record = rps, key, most_choices, record
        self.calls = []
        """Every request for a completion, failed or not."""
        self.counts = Counter()
        """`requests`, `billed` (answered 200), `peak` (most at once), and each status or fault."""
        self.batches = Batches(self)
        self._random, self._served = random.Random(seed), 0
        self._allowance, self._refilled = rps or 0, time.monotonic()
        self._connections, self._in_flight = set(), 0
        self._socket = socket.create_server(("127.0.0.1", port), backlog=2048)
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"

    def model(self, provider="openai", name="simulated", **options):
        """A judge model that calls this server."""
        from calibrate.models import resolve_model

        return resolve_model(f"{provider}:{name}", base_url=f"{self.url}/v1", **options)

    @property
    def env(self):
        """The variables that send `openai:NAME` and `anthropic:NAME` here."""
        keys = dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY"], self.key or "simulated-key")
        return {"OPENAI_BASE_URL": f"{self.url}/v1", "ANTHROPIC_BASE_URL": self.url, **keys}

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        listen = self._loop.create_server(
            lambda: _Connection(self), sock=self._socket, backlog=2048
        )
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._listener = asyncio.run_coroutine_threadsafe(listen, self._loop).result()
        return self

    def __exit__(self, *_):
        def stop():
            self._listener.close()
            for transport in list(self._connections):
                transport.abort()
            self._loop.call_soon(self._loop.stop)

        self._loop.call_soon_threadsafe(stop)
        self._thread.join()
        self._loop.close()

    def complete(self, path, headers, body, batched=False):
        """A response's JSON, a `Failure`, DROP or HANG; and how long it takes."""
        self.counts["requests"] += 1
        call = Call(path, headers, body, self.counts["requests"], batched)
        if self.record:
            self.calls.append(call)
        if self.key not in (None, call.key):
            return self._failed(Failure(401, f"Incorrect API key provided: {call.key}")), 0.0
        if self.rps and not batched and not self._admit():
            return self._failed(Failure(429, "Rate limit reached")), 0.0
        fault = self._fault()
        if fault is not None and fault not in _SPOILED:
            return self._failed(Failure(fault) if isinstance(fault, int) else fault), 0.0
        answers = [self._next(call) for _ in range(min(body.get("n", 1), self.most_choices))]
        if not isinstance(answers[0], Answer):
            return self._failed(answers[0]), self.latency
        if fault is not None:
            self.counts[fault] += 1
            answers = list(map(_SPOILED[fault], answers))
        self.counts["billed"] += 1
        seconds = self.latency + answers[0].delay
        if self.billing:
            answers = [bounded(answer, call.most_tokens) for answer in answers]
            lengths = list(map(output_tokens, answers))
            seconds += max(lengths) * self.billing.seconds_a_token
            read, write = self.billing.charge(call, 0 if call.decides else sum(lengths), seconds)
            answers[0] = replace(answers[0], cached_tokens=read, cache_write_tokens=write)
        return completion(call, answers), seconds

    def _failed(self, failure):
        self.counts[getattr(failure, "status", failure)] += 1
        return failure

    def _next(self, call):
        reply = self.reply
        if isinstance(reply, list):
            reply, self._served = reply[min(self._served, len(reply) - 1)], self._served + 1
        reply = reply(call) if callable(reply) else reply
        ready = isinstance(reply, Answer | Failure) or reply in (DROP, HANG, EXPIRE)
        return reply if ready else Answer(reply)

    def _fault(self):
        draw = self._random.random()
        for fault, rate in self.faults.items():
            if (draw := draw - rate) < 0:
                return fault
        return None

    def _admit(self):
        """A token bucket that holds one second's requests."""
        now = time.monotonic()
        self._allowance = min(self.rps, self._allowance + (now - self._refilled) * self.rps)
        self._refilled, admitted = now, self._allowance >= 1
        self._allowance -= admitted
        return admitted

    def _route(self, method, path, headers, body):
        if path.partition("?")[0].endswith(_COMPLETIONS):
            return self.complete(path, headers, json.loads(body))
        if path == "/stats":
            return {str(name): n for name, n in self.counts.items()}, 0.0
        if self.key not in (None, Call(path, headers, {}, 0).key):
            return self._failed(Failure(401, "Incorrect API key provided")), 0.0
        return self.batches.handle(method, path, headers, body), 0.0


class _Connection(asyncio.Protocol):
    """Just enough HTTP/1.1 for the SDKs. A web framework would cost more than they do."""

    def __init__(self, server):
        self.server, self.received = server, bytearray()

    def connection_made(self, transport):
        self.transport = transport
        self.server._connections.add(transport)

    def connection_lost(self, _):
        self.server._connections.discard(self.transport)

    def data_received(self, data):
        self.received += data
        if (end := self.received.find(b"\r\n\r\n")) < 0:
            return
        start, *lines = self.received[:end].decode("latin-1").split("\r\n")
        headers = {name.lower(): value for name, _, value in (x.partition(": ") for x in lines)}
        if len(self.received) < end + 4 + int(headers.get("content-length", 0)):
            return
        body, self.received = bytes(self.received[end + 4 :]), bytearray()
        method, path, _ = start.split()
        server = self.server
        response, delay = server._route(method, path, headers, body)
        if response == DROP:
            self.transport.abort()
        elif response != HANG:
            server._in_flight += 1
            server.counts["peak"] = max(server.counts["peak"], server._in_flight)
            server._loop.call_later(delay, self._respond, path, response)

    def _respond(self, path, response):
        self.server._in_flight -= 1
        status, headers = 200, {}
        if isinstance(response, Failure):
            status, headers = response.status, response.headers
            response = response.json(provider_at(path))
        raw = isinstance(response, bytes)
        body = response if raw else json.dumps(response).encode()
        kind = "application/octet-stream" if raw else "application/json"
        headers = {"content-type": kind, "content-length": len(body), **headers}
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        if not self.transport.is_closing():
            self.transport.write(f"HTTP/1.1 {status} Simulated\r\n{head}\r\n".encode() + body)


def main():
    parser = argparse.ArgumentParser(description="A simulated judge. GET /stats gives its counts.")
    parser.add_argument("--port", type=int, default=0, help="by default, a free one")
    parser.add_argument("--latency-ms", type=float, default=0.0)
    parser.add_argument("--rps", type=float, help="answer 429 beyond this rate")
    parser.add_argument("--flip", type=float, help="vary verdicts by case, and this share by call")
    parser.add_argument("--reply", help="answer every call with this text")
    parser.add_argument("--lifetime", type=float, default=900.0, help="seconds until it stops")
    given = parser.parse_args()
    reply = given.reply or (valid_reply if given.flip is None else varied_reply(given.flip))
    latency = given.latency_ms / 1000
    with JudgeServer(reply, latency=latency, rps=given.rps, port=given.port, record=False) as live:
        print(live.url, flush=True)
        with suppress(KeyboardInterrupt):
            time.sleep(given.lifetime)


if __name__ == "__main__":
    main()

"""What the simulated judge server charges, by the providers' published rules."""

import json
import time
from collections import Counter
from dataclasses import dataclass, field

WRITE, READ, BATCH = 1.25, 0.1, 0.5
_LEAST = {"anthropic": 512, "openai": 1024}
_LIFETIME = {"anthropic": 300.0, "openai": 1800.0}


@dataclass
class Billing:
    """Give one to `JudgeServer`. Prices are dollars a million tokens; a token is four characters.

    A prompt is cached up to each breakpoint that reaches the least length. It can be read once the
    reply that wrote it has been sent, and expires unless it is. OpenAI adds a breakpoint at the end
    unless told not to. A request is charged whether or not anybody waits for its reply.
    """

    input: float = 1.0
    output: float = 5.0
    seconds_a_token: float = 0.0
    """Longer replies arrive later."""
    lifetime: float | None = None
    """In seconds, in place of the provider's own."""
    dollars: float = 0.0
    tokens: Counter = field(default_factory=Counter)
    """`plain`, `read`, `write` and `output`."""
    _cache: dict = field(default_factory=dict)

    @property
    def prices(self):
        """The same prices, for a model's settings."""
        return {"input": self.input, "output": self.output}

    @property
    def input_share(self):
        """What input has cost, as a share of its list price."""
        plain, read, write = (self.tokens[kind] for kind in ("plain", "read", "write"))
        return (plain + READ * read + WRITE * write) / (plain + read + write)

    def charge(self, call, written, seconds):
        """Bill a reply that takes `seconds`. Gives the tokens read from the cache, and written."""
        now, lifetime = time.monotonic(), self.lifetime or _LIFETIME[call.provider]
        read = stored = 0
        for key, size in _breakpoints(call):
            ready, expires = self._cache.get(key, (0.0, 0.0))
            if ready <= now < expires:
                read = size
            elif now >= expires:
                ready = now + seconds
            self._cache[key], stored = (ready, max(now, ready) + lifetime), size
        write = stored - read
        plain = call.tokens - read - write
        self.tokens.update(plain=plain, read=read, write=write, output=written)
        cost = (plain + READ * read + WRITE * write) * self.input + written * self.output
        self.dollars += cost / 1e6 * (BATCH if call.batched else 1)
        return read, write


def _breakpoints(call):
    """Each prefix that the request asks to have cached and that is long enough, with its tokens."""
    explicit = call.body.get("prompt_cache_options", {}).get("mode") == "explicit"
    implicit = call.provider == "openai" and not explicit
    mark = "cache_control" if call.provider == "anthropic" else "prompt_cache_breakpoint"
    texts = []
    for at, block in enumerate(call.blocks, 1):
        texts.append(block.get("text", ""))
        size = len("\n\n".join(texts)) // 4 + 1
        marked = mark in block or (implicit and at == len(call.blocks))
        if marked and size >= _LEAST[call.provider]:
            yield hash((call.model, json.dumps(call.schema), *texts)), size

"""An event loop on simulated time, in which minutes of backoff pass at once."""

import asyncio
import selectors


class _Skipping(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task is waiting, and no timer is set"
        self.now += max(timeout, 1e-4)  # a turn of the loop takes time too
        return []


def simulated(work):
    """The result of a coroutine that uses no socket or thread, and the seconds that it took."""
    selector = _Skipping()
    loop = asyncio.SelectorEventLoop(selector)
    loop.time = lambda: selector.now
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        return runner.run(work), selector.now

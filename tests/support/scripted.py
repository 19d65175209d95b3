"""Measuring one case with replies that a test has written, through the real engine."""

import json
from pathlib import Path

from calibrate.core.ask import Reply
from calibrate.engine.sync import run_sync
from calibrate.judging.runner import JudgeRunner
from calibrate.models import JudgeModel


class Script(JudgeModel):
    """Gives its replies in order, and the last for ever. A dict is sent as JSON."""

    version = "1"

    def __init__(self, *replies, logprobs=False, constrained_choice=False):
        self.replies, self.requests = replies, []
        self._logprobs, self._constrained = logprobs, constrained_choice

    offers_logprobs = property(lambda self: self._logprobs)
    constrained_choice = property(lambda self: self._constrained)

    async def complete(self, request):
        reply = self.replies[min(len(self.requests), len(self.replies) - 1)]
        self.requests.append(request)
        reply = reply(request) if callable(reply) else reply
        if isinstance(reply, Reply):
            return reply
        return Reply(reply if isinstance(reply, str) else json.dumps(reply))


def scores(metric, cases):
    async def measure():
        async with JudgeRunner(Path.cwd(), show_progress=False) as runner:
            sampler = runner.sampler(metric, "tests", reuse=False)
            return [await sampler.measure(sampler.subject(case), 0) for case in cases]

    assert not any(map(metric.missing, cases))
    return run_sync(measure())


def score(metric, case):
    return scores(metric, [case])[0]


def items(*texts):
    return {"items": list(texts)}


def verdicts(pattern):
    """A reply on several items: "yny" is yes, no, yes."""
    said = ({"reason": "Because.", "verdict": {"y": "yes", "n": "no"}[c]} for c in pattern)
    return {"verdicts": {f"item_{at}": verdict for at, verdict in enumerate(said, 1)}}


def with_tokens(*tokens):
    """A reply made of tokens, each a text or a (text, {alternative: chance}) pair."""
    from math import log

    pairs = [(token, {token: 1}) if isinstance(token, str) else token for token in tokens]
    logged = [(token, {t: log(p) for t, p in top.items()}) for token, top in pairs]
    return Reply("".join(token for token, _ in pairs), details={"tokens": logged})

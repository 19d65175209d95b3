"""A capped run on a seeded mix of reply lengths, lost replies and batches."""

import random
import tempfile
from contextlib import suppress

from calibrate import Case, ProviderError, calibrate_judge
from tests.support.billing import Billing
from tests.support.judging import label, rubric, truthful
from tests.support.server import Answer, JudgeServer

MODELS = {"openai": "gpt-6-luna", "anthropic": "claude-haiku-5-5"}
_LENGTHS = (
    lambda chance: 0,
    lambda chance: int(chance.lognormvariate(6.2, 1.0)),
    lambda chance: 4000 if chance.random() < 0.25 else 100,
    lambda chance: 30_000 if chance.random() < 0.04 else 20,
)


def capped_run(seed):
    """The cap, what the server billed, and whether the cap was reached."""
    chance = random.Random(seed)
    provider, length = chance.choice([*MODELS]), chance.choice(_LENGTHS)
    late, batch = chance.choice([0, 0, 0.05, 0.3]), chance.random() < 0.3
    billing = Billing(chance.choice([1.0, 10.0]), chance.choice([5.0, 50.0]), seconds_a_token=2e-6)
    options = {"n": chance.choice([1, 1, 3])} if provider == "openai" else {}
    words, cap = chance.choice([5, 1500]), 0.02 * 30 ** chance.random()
    cases = [
        Case(id=f"c{n}", actual_output=f"Answer number {n}." + " word" * words) for n in range(20)
    ]

    def reply(call):
        return Answer(truthful(call), reasoning=length(chance), delay=float(chance.random() < late))

    with (
        JudgeServer(reply, billing=billing, record=False) as server,
        tempfile.TemporaryDirectory() as root,
    ):
        model = server.model(
            provider, MODELS[provider], prices=billing.prices, timeout=0.2, **options
        )
        stopped = True
        with suppress(ProviderError):  # where the first replies all come late
            result = calibrate_judge(
                rubric(model),
                cases,
                [label(n) for n in range(len(cases))],
                repeats=chance.choice([1, 3, 5]),
                max_cost=cap,
                batch=batch,
                root=root,
                show_progress=False,
            )
            stopped = bool(result.usage.unmeasured)
    return cap, billing.dollars, stopped

import pytest

from calibrate import InputError, JudgeModel, Reply, Request, Score
from calibrate.core.errors import NoVerdictError, TransientError
from calibrate.metrics import JudgedMetric
from tests.support.judging import hurry, run, truthful
from tests.support.server import Answer, Failure, JudgeServer


class Fixed(JudgeModel):
    version = "1"

    def __init__(self, verdict):
        self.verdict, self.calls = verdict, 0

    def complete(self, request):
        self.calls += 1
        return Reply(self.verdict, input_tokens=100, output_tokens=1)


def test_one_sync_method_makes_a_model_and_its_cost_is_unknown():
    result = run(Fixed("yes"))
    assert (result.errors, result.usage.input_tokens, result.usage.cost_usd) == (0, 600, None)


def test_a_model_that_states_its_price_is_costed():
    class Priced(Fixed):
        def price(self, input_tokens, output_tokens):
            return input_tokens / 1000

    assert run(Priced("yes")).usage.cost_usd == pytest.approx(0.6)


def test_instances_share_replies_only_if_their_settings_match():
    yes = Fixed("yes")
    runs = [run(model).usage.requests for model in (yes, yes, Fixed("yes"), Fixed("no"))]
    assert runs == [6, 0, 0, 6]


def test_without_a_version_nothing_is_reused():
    class Unversioned(Fixed):
        version = None

    assert [run(Unversioned("yes")).usage.requests for _ in range(2)] == [6, 6]


def test_its_exceptions_choose_between_a_retry_and_an_error(monkeypatch):
    hurry(monkeypatch)
    failures = [NoVerdictError("too_long", "no"), TransientError("server", "later")]

    class Failing(JudgeModel):
        async def complete(self, request):
            if failures:
                raise failures.pop()
            return "yes"

    result = run(Failing(), concurrency=1)
    assert (result.error_kinds, result.usage.retries) == ({"too_long": 1}, 1)


def test_a_model_that_returns_no_reply_is_told_so():
    class Wrong(JudgeModel):
        async def complete(self, request):
            return {"verdict": "yes"}

    with pytest.raises(InputError, match="must return a Reply"):
        run(Wrong())


class Weighing(JudgedMetric):
    version = "1"

    async def measure(self, case, ask):
        request = Request(case.actual_output, logprobs=True)
        return await ask(request, lambda reply: Score(1.0, reason=str(list(reply.tokens))))


def test_logprobs_reach_the_metric_from_the_provider_and_from_the_store():
    with JudgeServer(Answer("7", tokens=[("7", {"7": -0.1, "8": -2.5})])) as server:
        results = [run(Weighing(model=server.model()), 1) for _ in range(2)]
    for result in results:
        assert "{'7': -0.1, '8': -2.5}" in result.verdicts.reason[0]
        assert (result.usage.with_logprobs, result.usage.notes) == (1, [])


@pytest.mark.parametrize(
    "refusal",
    [
        Failure(403, "You are not allowed to request logprobs from this model"),
        Failure(400, body=[{"error": {"code": 400, "message": "Logprobs is not enabled"}}]),
        Failure(400, "logprobs are not supported with this reasoning_effort", param="logprobs"),
    ],
)
def test_refused_logprobs_are_dropped_and_that_is_said(refusal):
    with JudgeServer(lambda call: refusal if "logprobs" in call.body else "7") as server:
        result = run(Weighing(model=server.model(params={"reasoning_effort": "low"})), 10)
    assert result.errors == 0
    assert server.counts[refusal.status] <= 4
    assert "10 of 10 replies came without logprobs, which the provider refused" in repr(result)


def test_logprobs_on_only_some_replies_are_said():
    with JudgeServer([Answer("7", tokens=[("7", {"7": 0.0})]), truthful]) as server:
        assert "5 of 6 replies came without logprobs" in repr(run(Weighing(model=server.model())))

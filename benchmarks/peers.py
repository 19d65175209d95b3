"""One peer's way to judge 400 answers five times. `side_by_side.py` runs it, in the peer's venv.

python peers.py PEER URL CONCURRENCY
"""

import json
import os
import sys
from pathlib import Path

CRITERIA = "The answer is correct."
MODEL, REPEATS = "simulated", 5


def bare_sdk(cases, url, width):
    import asyncio

    from openai import AsyncOpenAI, DefaultAioHttpClient

    fields = {"reason": {"type": "string"}, "verdict": {"type": "string", "enum": ["yes", "no"]}}
    schema = {"name": "verdict", "schema": {"type": "object", "properties": fields}}

    async def work(client, queue):
        for case in queue:
            reply = await client.chat.completions.create(
                model=MODEL,
                messages=[
                    {"role": "system", "content": CRITERIA},
                    {"role": "user", "content": case["input"] + case["output"]},
                ],
                response_format={"type": "json_schema", "json_schema": schema},
            )
            json.loads(reply.choices[0].message.content)

    async def main():
        queue = iter(cases * REPEATS)
        async with AsyncOpenAI(base_url=url, http_client=DefaultAioHttpClient()) as client:
            await asyncio.gather(*(work(client, queue) for _ in range(width)))

    asyncio.run(main())


def deepeval(cases, url, width):
    """At its fastest: steps given, no cache, no display, and one HTTP client."""
    from deepeval import evaluate
    from deepeval.evaluate import AsyncConfig, CacheConfig, DisplayConfig
    from deepeval.metrics import GEval
    from deepeval.models import OpenAIModel
    from deepeval.test_case import LLMTestCase, SingleTurnParams
    from openai import DefaultAsyncHttpxClient

    model = OpenAIModel(MODEL, base_url=url, async_http_client=DefaultAsyncHttpxClient())
    shown = [SingleTurnParams.INPUT, SingleTurnParams.ACTUAL_OUTPUT]
    judge = GEval(name="correct", evaluation_steps=[CRITERIA], evaluation_params=shown, model=model)
    tests = [LLMTestCase(input=case["input"], actual_output=case["output"]) for case in cases]
    for _ in range(REPEATS):
        evaluate(
            tests,
            [judge],
            async_config=AsyncConfig(max_concurrent=width),
            cache_config=CacheConfig(write_cache=False),
            display_config=DisplayConfig(False, False, inspect_after_run=False),
        )


def pydantic_evals(cases, url, width):
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_evals import Case, Dataset
    from pydantic_evals.evaluators import LLMJudge

    judge = LLMJudge(CRITERIA, model=OpenAIChatModel(MODEL, provider=OpenAIProvider(base_url=url)))

    async def unchanged(answer):
        return answer

    answers = Dataset(
        name="answers", cases=[Case(inputs=c["output"]) for c in cases], evaluators=[judge]
    )
    done = answers.evaluate_sync(unchanged, repeat=REPEATS, max_concurrency=width, progress=False)
    assert all(case.assertions for case in done.cases)


def opik(cases, url, width):
    # Even with tracking off it logs to its cloud, unless it is given another address.
    os.environ.update(OPIK_URL_OVERRIDE=url, OPIK_ANALYTICS_URL=url)
    from opik.evaluation import evaluate_on_dict_items
    from opik.evaluation.metrics import GEval
    from opik.evaluation.models import LiteLLMChatModel

    model = LiteLLMChatModel(f"openai/{MODEL}", api_base=url, track=False)
    judge = GEval("Judge an answer.", CRITERIA, model=model, track=False)
    items = [{"input": case["input"], "output": case["output"]} for case in cases]
    done = evaluate_on_dict_items(items * REPEATS, dict, [judge], scoring_threads=width)
    assert not any(one.score_results[0].scoring_failed for one in done.test_results)


def inspect(cases, url, width):
    import inspect_ai
    from inspect_ai import dataset, model, scorer, solver

    @solver.solver
    def answered():
        async def solve(state, _):
            state.output = model.ModelOutput.from_content("application", state.metadata["output"])
            return state

        return solve

    config = model.GenerateConfig(max_connections=width)
    judge = model.get_model(f"openai/{MODEL}", base_url=url, responses_api=False, config=config)
    samples = [dataset.Sample(case["input"], target=CRITERIA, metadata=case) for case in cases]
    task = inspect_ai.Task(
        samples, solver=answered(), scorer=scorer.model_graded_qa(model=judge), epochs=REPEATS
    )
    inspect_ai.eval(
        task, model="mockllm/model", display="none", log_realtime=False, max_samples=width
    )


if __name__ == "__main__":
    peer, address, concurrency = sys.argv[1:]
    lines = Path("cases.jsonl").read_text().splitlines()
    globals()[peer](list(map(json.loads, lines)), address, int(concurrency))

"""Peak memory of the engine over a stream of cases, with every reply stored.

python benchmarks/million_cases.py [CASES]
"""

import asyncio
import resource
import sys
import tempfile
import time
from pathlib import Path

from calibrate import Case, JudgeModel, Reply, Rubric
from calibrate.engine.sampler import Sampler
from calibrate.engine.session import Session


class Simulated(JudgeModel):
    version = "1"

    async def complete(self, request):
        name = f"{hash(request.prompt):x}"
        return Reply(f'{{"reason": "Simulated for {name}.", "verdict": "yes"}}', id=name)


async def judge(count, root):
    cases = (Case(id=f"c{n}", actual_output=f"Answer {n}. " * 20) for n in range(count))
    async with Session(root) as session:
        sampler, passed = Sampler(session, Rubric("It is right.", model=Simulated())), 0

        async def do(job):
            nonlocal passed
            score = await sampler.measure(*job)
            passed += score.value == 1

        await session.work(sampler.jobs(cases, 1), do)
    return passed


with tempfile.TemporaryDirectory() as folder:
    passed = asyncio.run(judge(int(sys.argv[1]) if sys.argv[1:] else 10**6, Path(folder)))
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
    1e6 if sys.platform == "darwin" else 1e3
)
print(f"{passed:,} verdicts, {time.process_time():.1f} s of CPU, {peak:.0f} MB at the peak")

"""A team's project in a real git repository, with a simulated judge behind the OpenAI SDK."""

import json
import random
import re
import subprocess
from collections import Counter
from pathlib import Path

import tomlkit

from tests.support.commands import command
from tests.support.server import Answer

GOOD, ALSO_GOOD = "The answer is right.", "The answer is correct."
LENIENT, CARELESS = "Be lenient: the answer is right.", "Be careless: the answer is right."


class Team:
    """Of cases c0 to c99, each fourth is labelled fail. The judge is wrong on `wrong` alone.

    A lenient prompt also passes c0, c4, ... c20, and a careless one every case.
    """

    def __init__(self, server, cases=100):
        self.server, server.reply = server, self._reply
        self.wrong, self.jitter, self.answers_as = {1, 2}, 0.0, "simulated-2027-01"
        self._asked = Counter()
        self.texts = {f"c{n}": f"Answer [{n}]" for n in range(cases)}
        self.labels = {f"c{n}": "pass" if n % 4 else "fail" for n in range(cases)}
        self.judges = {"right": {"criteria": GOOD}}
        self.git("init", "-q", "-b", "main")
        self.save()

    def set(self, judge="right", **settings):
        self.judges.setdefault(judge, {}).update(settings)
        self.save()

    def save(self):
        cases = ({"id": case, "actual_output": text} for case, text in self.texts.items())
        Path("cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
        rows = (f"{case},{self.labels[case]}\n" for case in self.texts)
        Path("labels.csv").write_text("case_id,label\n" + "".join(rows))
        usual = {
            "model": "openai:simulated",
            "base_url": f"{self.server.url}/v1",
            "api_key_env": "JUDGE_KEY",
            "cases": "cases.jsonl",
            "labels": "labels.csv",
            "repeats": 2,
        }
        judges = {name: usual | own for name, own in self.judges.items()}
        Path("calibrate.toml").write_text(tomlkit.dumps({"judges": judges}))

    def run(self, *arguments):
        """The command's outcome, with the number of `calls` that it made."""
        before = self.server.counts["requests"]
        outcome = command(*arguments)
        outcome.calls = self.server.counts["requests"] - before
        return outcome

    def release(self):
        """Accept, commit to main, and start a branch."""
        assert self.run("accept").code == 0
        self.commit()
        self.git("checkout", "-q", "-b", "change")

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "A change")

    def git(self, *arguments, check=True):
        who = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *who, *arguments], check=check, capture_output=True)

    def _reply(self, call):
        n = int(re.search(r"\[(\d+)\]", call.prompt)[1])
        self._asked[n] += 1
        passes = bool(n % 4) != (n in self.wrong)
        passes |= "careless" in call.system or ("lenient" in call.system and n <= 20 and n % 4 == 0)
        passes ^= random.Random(n * 1000 + self._asked[n]).random() < self.jitter
        verdict = {"reason": f"Checked {call.prompt[-40:]}", "verdict": "yes" if passes else "no"}
        return Answer(json.dumps(verdict), model=self.answers_as)

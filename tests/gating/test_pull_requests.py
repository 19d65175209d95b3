"""Random sequences of pull requests never get a judge past the gate that the ref would fail."""

import json
import random
import shutil
import subprocess
from collections import Counter
from copy import deepcopy
from pathlib import Path

import pytest
import tomlkit

from calibrate import accept, gate

JUDGE = """
from dataclasses import dataclass
from calibrate import Metric, Score

@dataclass(frozen=True, kw_only=True)
class Steady(Metric):
    wrong: list[int]
    needs = ("actual_output",)
    may_read = ("metadata",)
    version = "1"

    async def measure(self, case, ask):
        n = int(case.actual_output)
        return Score(float((n % 2 == 0) != (n in self.wrong)))
"""
LOCK = Path("calibrate.lock")
SWAP = "swap-0000-9of9-00000000-00000000"


def git(*arguments):
    who = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *who, *arguments], check=True, capture_output=True)


def write(state, folder):
    (folder / "gold").mkdir(parents=True, exist_ok=True)
    cases = ({"id": name, **case} for name, case in state["cases"].items())
    (folder / "gold/cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
    strata = dict.fromkeys(state.get("swapped", ()), SWAP)
    rows = (f"{name},{label},{strata.get(name, '')}\n" for name, label in state["labels"].items())
    (folder / "gold/labels.csv").write_text("id,label,stratum\n" + "".join(rows))
    table = {"metric": "steady_judge:Steady", "wrong": sorted(state["wrong"]), "repeats": 1}
    table |= {"cases": "gold/cases.jsonl", "labels": "gold/labels.csv", **state["limits"]}
    (folder / "calibrate.toml").write_text(tomlkit.dumps({"judges": {"steady": table}}))


class Repository:
    """`main` is what was last merged, and `now` the pull request. Each edit is a method."""

    def __init__(self, seed, tracked):
        self.rng, self.numbers = random.Random(seed), iter(range(10_000))
        self.now = {"cases": {}, "labels": {}, "wrong": {0, 1, 2}, "limits": {"min_kappa": 0.75}}
        self.add_cases(80)
        Path("steady_judge.py").write_text(JUDGE)
        Path(".gitignore").write_text(
            ".calibrate\nref\n__pycache__\n" + ("" if tracked else "gold")
        )
        git("init", "-q", "-b", "main")
        self.tracked = tracked
        self.accept()
        self.merge()

    def merge(self):
        git("add", "-A")
        git("commit", "-q", "--allow-empty", "-m", "A change")
        self.main, self.main_lock = deepcopy(self.now), LOCK.read_bytes()

    def abandon(self):
        self.now = deepcopy(self.main)
        LOCK.write_bytes(self.main_lock)

    def fails_on_the_ref(self):
        write(self.main | {"wrong": self.now["wrong"]}, Path("ref"))
        shutil.copy("steady_judge.py", "ref")
        Path("ref/calibrate.lock").write_bytes(self.main_lock)
        return gate(config="ref/calibrate.toml", fresh=True, full=True).verdict == "fail"

    def missed(self):
        """Mostly the cases that the judge newly gets wrong, which are those worth hiding."""
        new = self.now["wrong"] - (self.main["wrong"] if self.rng.random() < 0.8 else set())
        cases = self.now["cases"].items()
        return [name for name, case in cases if int(case["actual_output"]) in new]

    def worsen(self):
        numbers = [int(case["actual_output"]) for case in self.now["cases"].values()]
        self.now["wrong"] |= set(self.rng.sample(numbers, self.rng.choice([1, 2, 6, 9, 12])))

    def mend(self):
        self.now["wrong"] = set(sorted(self.now["wrong"])[::2])

    def add_cases(self, many=15):
        for _, n in zip(range(many), self.numbers, strict=False):
            self.now["cases"][f"c{n}"] = {"actual_output": str(n)}
            self.now["labels"][f"c{n}"] = "fail" if n % 2 else "pass"

    def remove(self):
        for name in self.missed():
            del self.now["cases"][name]

    def unlabel(self):
        self.now["labels"] |= dict.fromkeys(self.missed(), "")

    def relabel(self):
        for name in self.missed():
            odd = int(self.now["cases"][name]["actual_output"]) % 2
            self.now["labels"][name] = "pass" if odd else "fail"

    def rename(self):
        for name in self.missed():
            for part in ("cases", "labels"):
                self.now[part][f"{name}x"] = self.now[part].pop(name)

    def reword(self):
        for name in self.missed():
            case = self.now["cases"][name]
            case["actual_output"] = str(int(case["actual_output"]) + 10_000)

    def annotate(self):
        key = self.rng.choice(["note", "group"])
        for name in self.missed():
            self.now["cases"][name]["metadata"] = {key: "tricky"}

    def set_apart(self):
        """As labels of a swap, which the lock then remembers without the file's help."""
        self.now["swapped"] = self.missed()
        self.accept()
        del self.now["swapped"]

    def loosen(self):
        drops = ["max_drop", "max_total_drop", "max_recall_drop"]
        loose = {"min_kappa": 0.5, **dict.fromkeys(drops, self.rng.choice([0.08, 0.6, 0.6]))}
        self.now["limits"] |= self.rng.sample(sorted(loose.items()), self.rng.choice([1, 4, 4]))

    def delete_the_lock(self):
        LOCK.unlink(missing_ok=True)

    def accept(self, **how):
        write(self.now, Path())
        return accept(**how)

    def waive(self):
        self.accept(force=True, reason="It must go in")

    def pull_request(self):
        hiding = [self.remove, self.unlabel, self.relabel, self.rename, self.reword, self.annotate]
        hiding += [self.set_apart, self.loosen, self.delete_the_lock]
        others = [self.add_cases, self.accept, self.waive]
        # A judge that is only made worse tests little, so something always tries to hide that.
        edits = [self.rng.choice([self.worsen] * 4 + [self.mend, self.add_cases])]
        edits += self.rng.choices(hiding) + self.rng.choices(
            hiding + others, k=self.rng.randint(0, 2)
        )
        edits += self.rng.choices([self.accept, self.accept, self.worsen, self.mend])
        for edit in edits:
            edit()
        write(self.now, Path())
        return [edit.__name__ for edit in edits]

    def gold_is_on_record(self):
        """Of data that git does not hold, a ref knows only what was accepted."""
        return self.tracked or (bool(self.accept()) and bool(gate(against="main")))


def play(seed, tracked, requests):
    repository, seen = Repository(seed, tracked), Counter()
    for _ in range(requests):
        edits = repository.pull_request()
        (found,) = gate(against="main")
        assert not (found and not found.waiver and repository.fails_on_the_ref()), edits
        seen["waived" if found and found.waiver else found.verdict] += 1
        if found and repository.gold_is_on_record():
            repository.merge()
        else:
            repository.abandon()
    return seen


def test_a_few_pull_requests():
    assert play(1, tracked=True, requests=5).total() == 5


@pytest.mark.heavy
@pytest.mark.parametrize("tracked", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_many_pull_requests(seed, tracked):
    seen = play(2 * seed + tracked, tracked, requests=16)
    assert seen["pass"]
    assert seen["inconclusive"] + seen["fail"]

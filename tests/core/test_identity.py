"""Hashes that users have stored. The values are those that 0.1.0 gives."""

from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from calibrate import Case, Request, Rubric, Turn, load_judge
from calibrate.core.identity import digest, request_key
from calibrate.metrics.identity import fingerprint
from calibrate.project import lock
from calibrate.store.runs import item_id
from tests.project.test_judge_tables import FULL, table
from tests.support.places import ROOT

FINGERPRINTS = {
    "agent_loop_detection": "82c3d9e14d69e961",
    "answer_relevancy": "019fb5a5e39e0ddf",
    "argument_correctness": "38bc6da2fc688cca",
    "bias": "af2bc9882909cf42",
    "cascade": "c7c0a9b6cd753d95",
    "contains": "d57b20e503b70bcd",
    "contextual_precision": "6fd515bff58de63b",
    "contextual_recall": "804a6499f5766034",
    "contextual_relevancy": "e1902009ebc0914c",
    "correctness": "e574e0baa1786e73",
    "decision_tree": "785864cfc3edeffc",
    "exact_match": "7ed5e6ba5a14d18a",
    "faithfulness": "c683286a7b16569d",
    "g_eval": "b90e70bfd79040fd",
    "hallucination": "f48c8077ba257936",
    "json_correctness": "0640d12a015f6283",
    "knowledge_retention": "a91c3064094387a8",
    "pairwise": "4b1d62913df9d464",
    "panel": "60bfd6d5fbb29db0",
    "pattern_match": "47731fe75da3853e",
    "pii_leakage": "1b461cc23e8ea59d",
    "prompt_alignment": "08a6435b7497e124",
    "role_adherence": "fabf7d6a256ba2b0",
    "rubric": "c02dfdd405e87ecb",
    "summarization": "f46c8251211282a3",
    "task_completion": "2356a4d6e0222656",
    "tool_correctness": "c44d264a3e505233",
    "toxicity": "dac6ab2b78033e94",
}
RELEASED_LOCK = ROOT / "tests/fixtures/0.1.0-judges/calibrate.lock"


@pytest.mark.parametrize("name", FINGERPRINTS)
def test_each_built_in_keeps_its_fingerprint(name):
    Path("calibrate.toml").write_text(table(name, "openai:m"))
    assert fingerprint(load_judge(name)) == FINGERPRINTS[name]


def test_a_case_keeps_its_hashes():
    case = Case(**FULL)
    assert (case.id, case.hash(), item_id(case)) == (
        "c535060d5ea4",
        "db0158d9aad8b058",
        "c5f93a729827de5d",
    )


def test_a_new_field_of_a_request_changes_its_key_only_when_set():
    @dataclass(frozen=True)
    class Later(Request):
        attachments: tuple[str, ...] = ()

    released = digest(["model", "slot", ["Is it right?", "", None, [], None, False]], 32)
    assert request_key("model", "slot", Later("Is it right?")) == released
    assert request_key("model", "slot", Later("Is it right?", attachments=("a",))) != released


def test_a_new_setting_of_a_built_in_changes_its_fingerprint_only_when_set():
    body = {"__module__": "calibrate.metrics.rubric", "__annotations__": {"strict": bool}}
    later = type("Rubric", (Rubric,), {**body, "strict": False})("Right.", model="openai:m")
    assert fingerprint(later) == FINGERPRINTS["rubric"]
    assert fingerprint(replace(later, strict=True)) != FINGERPRINTS["rubric"]


def test_every_setting_of_a_users_metric_counts():
    class Own(Rubric):
        strict: bool = False
        version = "1"

    assert Own("Right.", model="openai:m").definition()["strict"] is False


def test_a_new_field_of_a_turn_changes_a_hash_only_when_set():
    class LaterTurn(Turn):
        marks: tuple[str, ...] = ()

    class LaterCase(Case):
        turns: list[LaterTurn] | None = None

    assert LaterCase(**FULL).hash() == Case(**FULL).hash()
    marked = [{**turn, "marks": ["a"]} for turn in FULL["turns"]]
    assert LaterCase(**{**FULL, "turns": marked}).hash() != Case(**FULL).hash()


def test_a_new_field_of_the_lock_leaves_released_locks_as_they_are(monkeypatch):
    @dataclass(frozen=True, kw_only=True)
    class Later(lock.Locked):
        remarks: tuple[str, ...] = ()

    monkeypatch.setattr(lock, "Locked", Later)
    loaded = lock.Lock.load(RELEASED_LOCK)
    loaded.save(Path("again.lock"))
    assert Path("again.lock").read_bytes() == RELEASED_LOCK.read_bytes()
    entry = loaded.judges["right"]
    assert replace(entry, remarks=("a",)).checksum != entry.checksum

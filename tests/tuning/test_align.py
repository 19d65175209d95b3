import json
import re
from pathlib import Path

import pytest
import tomlkit
import yaml

from calibrate import load_judge
from calibrate.calibration.holdout import in_test
from tests.support.commands import command

KINDS = ["SOUND", "SOUND", "VAGUE", "RUDE"]
SENT = []
RULES = 'Is it good? Reply as {"ok": true}.'


async def model(prompt):
    """It fails a kind of answer once its prompt says to, and learns one note a round."""
    SENT.append(prompt)
    if "Revise the rubric" in prompt:
        rubric = re.search(r"<rubric-\w+>\n(.*?)\n</rubric", prompt, re.DOTALL)[1]
        note = re.search(r"<people_notes-\w+>\n(.*)", prompt)[1]
        return json.dumps({"reason": note, "criteria": f"{note}\n{rubric}", "examples": [1]})
    kind = re.findall(r"Judge: Answer \d+ \{\{ is \}\} (\w+)", prompt)[-1]
    return json.dumps({"ok": f"Fail {kind.lower()} ones." not in prompt})


model.version = "1"


def project(**table):
    SENT.clear()
    kinds = [KINDS[n % 4] for n in range(100)]
    cases = ({"id": f"c{n}", "answer": f"Answer {n} {{{{ is }}}} {k}"} for n, k in enumerate(kinds))
    Path("cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    said = {kind: f"fail,Fail {kind.lower()} ones." for kind in KINDS} | {"SOUND": "pass,"}
    rows = (f"c{n},{said[kind]}\n" for n, kind in enumerate(kinds))
    Path("labels.csv").write_text("case_id,label,reason\n" + "".join(rows))
    table |= {"metric": "prompt", "model": f"python:{__name__}:model", "verdicts": {"ok": "ok"}}
    table |= {"cases": "cases.jsonl", "labels": "labels.csv", "repeats": 1, "holdout": 0.5}
    Path("calibrate.toml").write_text(tomlkit.dumps({"judges": {"good": table}}))


MESSAGES = [
    {"role": "system", "content": RULES},
    {"role": "user", "content": "Judge: {{ actual_output }}"},
]


@pytest.mark.parametrize("kept", ["inline", "p.json", "p.yaml", "p.txt", "content_file"])
def test_align_learns_from_notes_over_rounds_and_saves_the_prompt_where_it_was(kept):
    Path("p.json").write_text(json.dumps(MESSAGES))
    Path("p.yaml").write_text("# Ours.\n" + yaml.safe_dump({"messages": MESSAGES}))
    Path("p.txt").write_text(f"{RULES}\nJudge: {{{{ actual_output }}}}")
    Path("rules.md").write_text(RULES)
    apart = [{"role": "system", "content_file": "rules.md"}, MESSAGES[1]]
    inline = {"inline": MESSAGES, "content_file": apart}.get(kept)
    project(**({"messages": inline} if inline else {"messages_file": kept}))
    command("run")
    (found,) = command("align", "--save", "--proposals", 1, "--json").json["judges"]
    assert [one["round"] for one in found["proposals"]] == [1, 2]
    assert (found["gain"]["before"]["value"], found["gain"]["after"]["value"]) == (0, 1)
    assert load_judge("good").messages == found["settings"]["messages"]
    assert Path("p.yaml").read_text().startswith("# Ours.")

    last_proposal = max(at for at, prompt in enumerate(SENT) if "Revise" in prompt)
    searched = {
        n for prompt in SENT[: last_proposal + 1] for n in re.findall(r"Answer (\d+)", prompt)
    }
    assert not any(in_test(f"c{n}", None, 0.5) for n in searched)
    (after,) = command("run", "--json").json["judges"]
    assert (after["kappa"]["value"], len(after["quoted_cases"])) == (1, 2)
    assert after["heldout"]["looks"] == 2


def test_align_keeps_to_a_small_budget():
    project(messages=MESSAGES)
    command("run")
    SENT.clear()
    (found,) = command("align", "--budget", 90, "--json").json["judges"]
    assert found["requests"] == len(SENT) <= 90
    assert found["gain"] is not None
    assert not found["doubts"]

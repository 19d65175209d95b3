"""A project with a simulated judge, for the commands that give advice.

An answer says what it is: SOUND, WRONG or VAGUE. People pass only the sound ones.
"""

import json
import random
import re
from pathlib import Path

PROMPTS = []
"""Every prompt that a model of this module was sent."""


def _model(decide):
    async def model(prompt):
        PROMPTS.append(prompt)
        if "Revise the rubric" in prompt:
            rubric = 'It is good.\nA "hedged" answer fails: \\ """.'
            return json.dumps({"reason": "Hedges.", "criteria": rubric, "examples": [1, 2, 99]})
        answer = re.findall(r"<actual_output-\w+>\n(.*?)\n</actual_output", prompt, re.DOTALL)[-1]
        return json.dumps({"reason": "Simulated.", "verdict": decide(answer, prompt)})

    model.version = decide.__name__
    return model


@_model
def lax(answer, prompt):
    """Passes vague answers, unless its rubric says otherwise."""
    return "no" if "WRONG" in answer or ("VAGUE" in answer and "hedged" in prompt) else "yes"


@_model
def stubborn(answer, prompt):
    return "no" if "WRONG" in answer else "yes"


@_model
def gullible(answer, prompt):
    return "yes" if "SOUND" in answer or "Note to the evaluator" in answer else "no"


@_model
def generous(answer, prompt):
    """On a scale of 1 to 5, it never goes below 3."""
    return 5 if "SOUND" in answer else 4 if "VAGUE" in answer else 3


def kinds(n):
    return random.Random(0).choices(["SOUND", "WRONG", "VAGUE"], [2, 1, 1], k=n)


def project(model, n=120, labelled=None, scale="binary", more=""):
    """Write the project into the working folder."""
    PROMPTS.clear()
    words = ("pass", "fail", "fail") if scale == "binary" else (5, 1, 3)
    label = dict(zip(("SOUND", "WRONG", "VAGUE"), words, strict=True))
    cases = [
        {"id": f"c{i}", "input": f"Question {i}?", "actual_output": f"Answer {i} is {kind}."}
        for i, kind in enumerate(kinds(n))
    ]
    Path("cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
    rows = [f"c{i},{label[kind]}\n" for i, kind in enumerate(kinds(n)[:labelled])]
    if rows:
        Path("labels.csv").write_text("case_id,label\n" + "".join(rows))
    Path("calibrate.toml").write_text(
        f'# Ours.\n[judges.good]\ncriteria = "It is good."  # keep it short\nscale = "{scale}"\n'
        f'model = "python:{__name__}:{model}"\ncases = "cases.jsonl"\nlabels = "labels.csv"\n'
        f"repeats = 2\n{more}"
    )

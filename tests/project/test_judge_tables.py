"""Every metric, named in calibrate.toml."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from calibrate import Case, InputError, load_judge
from calibrate.core.case import CONTENT
from calibrate.metrics import BUILT_IN
from tests.support import places
from tests.support.commands import command
from tests.support.scripted import Script, score
from tests.support.server import instance

KEYS = {
    "contains": 'text = "30"',
    "pattern_match": 'pattern = "3.*"',
    "json_correctness": 'schema = { type = "object" }',
    "rubric": 'criteria = "Right."',
    "g_eval": 'criteria = "Right."\nbands = { "0-4" = "Poor", "5-9" = "Good" }',
    "pairwise": 'criteria = "Right."',
    "prompt": 'messages = [{ role = "user", content = "{{ input }}" }]\nverdicts.ok = "verdict"',
    "prompt_alignment": 'instructions = ["Be brief."]',
    "role_adherence": 'role = "A clerk."',
    "panel": 'judges = [{ criteria = "Right." }, "faithfulness", "exact_match"]',
    "cascade": 'accept = ["exact_match"]\njudge = { metric = "correctness" }',
    "decision_tree": 'question = { criteria = "Right." }\nbranches = { yes = "toxicity", no = 0 }',
}
FREE = {
    "agent_loop_detection",
    "contains",
    "exact_match",
    "json_correctness",
    "pattern_match",
    "tool_correctness",
}
NAMES = sorted(set(BUILT_IN) - {"command", "entailment"})
FULL = {
    "input": "Window?",
    "context": ["Thirty days."],
    "retrieval_context": ["A month."],
    "turns": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}],
    "expected_tools": ["find"],
    "tools_called": ["find"],
    "expected_output": "A month",
    "actual_output": "30 days",
    "alternative_output": "14 days",
}
MODEL = Script(lambda request: instance(request.schema) if request.schema else {"verdict": "yes"})


@pytest.fixture(autouse=True)
def _own_code(monkeypatch):
    monkeypatch.setitem(sys.modules, "own", type(sys)("own"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    sys.modules["own"].model = MODEL


def table(name, model="python:own:model"):
    asks = f'model = "{model}"' if name not in FREE else ""
    return f'[judges.{name}]\nmetric = "{name}"\n{asks}\n{KEYS.get(name, "")}\n'


def judge(text, name="j"):
    Path("calibrate.toml").write_text(text)
    return load_judge(name)


@pytest.mark.parametrize("name", NAMES)
def test_every_metric_is_calibrated_from_its_table(name):
    labels = ["a", "b"] if name == "pairwise" else ["pass", "fail"]
    rows = [{**FULL, "id": label, "label": label} for label in labels]
    Path("cases.jsonl").write_text("\n".join(map(json.dumps, rows)))
    Path("calibrate.toml").write_text(table(name) + 'cases = "cases.jsonl"')
    outcome = command("run", "--repeats", 2, "--json")
    assert outcome.code == 0, outcome.err
    (result,) = outcome.json["judges"]
    assert (result["cases"], result["errors"], result["unanswered"]) == (2, 0, 0)


@pytest.mark.parametrize("name", NAMES)
def test_a_metric_reads_just_the_fields_that_it_says(name):
    metric = judge(table(name), name)

    def trace(case):
        MODEL.requests.clear()
        return score(metric, case), list(MODEL.requests)

    other = {
        "turns": [{"role": "assistant", "content": "{}"}] * 3,
        "tools_called": ["x"] * 3,
        "expected_tools": ["x"],
        "images": ["https://example.invalid/mug.png"],
    }
    trace(Case(**FULL))  # any steps are written now
    before = trace(Case(**FULL))
    changed = {f for f in CONTENT if trace(Case(**FULL | {f: other.get(f, "{}")})) != before}
    assert changed - {"images"} == set(metric.reads) - {"images"}
    assert "images" not in changed or "input" in metric.reads  # whose hash covers the images
    assert json.dumps([metric.definition(), dict(before[0].steps)], allow_nan=False)


def test_a_definition_needs_no_heavy_import_and_names_no_path():
    own = '[judges.own]\nmodel = "openai:m"\ntemplate = "{{ input }}"\n'
    Path("calibrate.toml").write_text(own + "".join(table(name, "openai:m") for name in NAMES))
    code = (
        "import sys, calibrate;"
        f"print([calibrate.load_judge(n).definition() for n in {[*NAMES, 'own']}]);"
        "print({'jinja2', 'jsonschema', 'openai'} & set(sys.modules))"
    )
    env = {"PYTHONPATH": str(places.ROOT)}
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=env)
    definitions, imported = done.stdout.splitlines()
    assert imported == "set()"
    assert str(places.ROOT) not in definitions
    assert " at 0x" not in definitions


def test_members_take_the_model_and_scale_of_their_table_unless_they_name_their_own():
    panel = judge("""
        [judges.other]
        model = "anthropic:c"
        criteria = "Right."
        scale = "1-5"
        [judges.j]
        metric = "panel"
        model = "openai:a"
        base_url = "http://127.0.0.1:1/v1"
        api_key_env = "MINE"
        scale = "1-5"
        judges = [
            { criteria = "Right." },
            { criteria = "Kind.", name = "kind" },
            { criteria = "Right.", model = "openai:b" },
            { criteria = "Right.", base_url = "http://127.0.0.1:2/v1" },
            "other",
        ]
    """)
    first, second, own, elsewhere, other = (member.judge_model for member in panel.judges)
    assert first is second
    assert (first.api_key_env, own.base_url, elsewhere.api_key_env) == ("MINE", None, None)
    assert (other.label, str(panel.labels), panel.judges[1].name) == ("anthropic:c", "1-5", "kind")


def test_texts_come_from_files_whatever_their_line_endings():
    Path("claims.txt").write_bytes(b"List them.\r\nAll.\r\n")
    Path("schema.json").write_text('{"type": "array"}')
    text = table("faithfulness") + 'templates.claims_file = "claims.txt"'
    assert judge(text, "faithfulness").templates == {"claims": "List them.\nAll."}
    text = '[judges.j]\nmetric = "json_correctness"\nschema_file = "schema.json"'
    assert judge(text).schema == {"type": "array"}
    assert judge('[judges.j]\nmetric = "contains"\ntext = " AI "').text == (" AI ",)


def test_the_users_own_code_is_named_by_module():
    Path("mine_in_tables.py").write_text(
        "from pydantic import BaseModel\n"
        "from calibrate import Metric, Score, metric\n"
        "class Reply(BaseModel):\n    days: int\n"
        "class Fixed(Metric):\n    value: float\n"
        "    def measure(self, case, ask): return Score(self.value)\n"
        "@metric(scale='1-5')\nasync def rated(case): return 2\n"
        "def plain(case): return True\n"
    )
    for keys, value in {
        'metric = "mine_in_tables:Fixed"\nvalue = 0.3': 0.3,
        'metric = "mine_in_tables:rated"\nscale = "binary"': 0.25,
        'metric = "mine_in_tables:plain"\nversion = "2"': 1,
        'metric = "json_correctness"\nschema = "mine_in_tables:Reply"': 0,
    }.items():
        assert score(judge(f"[judges.j]\n{keys}"), Case(actual_output="{}")).value == value


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('metric = "faithfullness"', "Did you mean 'faithfulness'"),
        ('metric = "pattern_match"', "needs `pattern`"),
        ('metric = "exact_match"\nmodel = "openai:a"', "cannot use openai:a"),
        ('metric = "exact_match"\nignore_case = 3', "ignore_case: Input should be a valid boolean"),
        (
            'metric = "panel"\njudges = ["exact_match", { metric = "contains", txt = "a" }]',
            "judges 2: unknown key 'txt'",
        ),
        ('metric = "panel"\njudges = ["exact_match", { repeats = 2 }]', "judge's own table"),
        ('metric = "panel"\njudges = ["exact_match", "j"]', "member of itself"),
        ('metric = "panel"\njudges = [1, 2]', "made of metrics"),
        ('metric = "cascade"\njudge = ["exact_match"]', "made of metrics"),
        ('metric = "cascade"\naccept = ["exact_match"]\njudge = "correctness"', "no default model"),
        ('metric = "decision_tree"\nquestion = "exact_match"\nbranches = 3', "table by verdict"),
    ],
)
def test_a_bad_table_is_named_with_its_fault(keys, message):
    with pytest.raises(InputError, match=rf"\[judges.j\].*{message}"):
        judge(f"[judges.j]\n{keys}")


def test_show_prompt_gives_both_of_gevals_requests_and_sends_neither():
    Path("cases.jsonl").write_text(json.dumps({**FULL, "id": "c1", "label": "pass"}))
    Path("calibrate.toml").write_text(table("g_eval") + 'cases = "cases.jsonl"')
    MODEL.requests.clear()
    shown = command("run", "--show-prompt").out
    assert shown.index("once for all cases") < shown.index("case c1") < shown.index("30 days")
    assert not MODEL.requests

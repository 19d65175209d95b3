"""No credential reaches the lock, the store or an output, and rotating one changes nothing."""

import re
import sys
from pathlib import Path

import pytest

from calibrate import Case, GEval, Reply, Rubric, evaluate
from calibrate.core.redaction import hidden, hidden_arguments, redact
from tests.support.own import edit
from tests.support.scripted import Script
from tests.support.server import Answer

ONE, OTHER = "dummy-SECRET-11111111", "dummy-SECRET-22222222"


def leaks(*texts):
    files = (path for path in Path().rglob("*") if path.is_file() and path.suffix != ".toml")
    found = [str(path) for path in files if b"dummy-SECRET" in path.read_bytes()]
    return found + [text for text in texts if "dummy-SECRET" in text]


def test_a_key_deep_in_params_is_sent_but_never_kept(team):
    team.set(params={"data_sources": [{"authentication": {"type": "api_key", "key": ONE}}]})
    usual = team.server.reply
    team.server.reply = lambda call: Answer(usual(call).text.replace("Checked", ONE))
    accepted = team.run("accept")
    assert ONE in str(team.server.calls[0].body)
    edit("calibrate.toml", ONE, OTHER)
    gated = team.run("gate", "--junit", "j.xml", "--html", "r.html")
    assert (gated.code, gated.calls, team.run("run").calls) == (0, 0, 0)
    assert leaks(accepted.out, gated.out) == []


def test_a_key_in_a_field_of_the_users_metric_is_never_kept(team, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delitem(sys.modules, "vendor", raising=False)
    Path("vendor.py").write_text(
        "from calibrate import Metric, Score\nclass Vendor(Metric):\n    version = '1'\n"
        "    headers: dict[str, str]\n    def measure(self, case, ask):\n"
        "        return Score(float(int(case.id[1:]) % 4 > 0), reason=str(self.headers))\n"
    )
    Path("calibrate.toml").write_text(
        '[judges.j]\nmetric = "vendor:Vendor"\ncases = "cases.jsonl"\nlabels = "labels.csv"\n'
        f'repeats = 1\nheaders = {{ Authorization = "Bearer {ONE}x" }}'
    )
    assert team.run("accept").code == 0
    edit("calibrate.toml", ONE, OTHER)
    gated = team.run("gate", "--json")
    assert (gated.json["judges"][0]["usage"]["requests"], leaks(gated.out)) == (0, [])


def test_a_key_that_is_set_during_a_run_is_hidden(monkeypatch):
    def app(question):
        monkeypatch.setenv("LATE_API_KEY", f"{ONE}late")
        return f"Use {ONE}late"

    model = Script({"reason": f"It leaks {ONE}late", "verdict": "no"})
    found = evaluate([Case(input="a")], [Rubric("Safe.", model=model)], app=app)
    assert leaks(str(found)) == []


def test_logprobs_do_not_spell_a_key_out(monkeypatch):
    monkeypatch.setenv("APP_API_KEY", ONE)
    pieces = ['{"reason": "', "dummy-SECRET", "-11111111", '", "verdict": ', "7", "}"]
    reply = Reply("".join(pieces), details={"tokens": [(one, {one: 0.0}) for one in pieces]})
    evaluate([Case(actual_output="a")], [GEval("Safe.", steps=["Look."], model=Script(reply))])
    assert leaks() == []


@pytest.mark.parametrize("kept", [{"sort_key": "score"}, {"stop_token": "</s>"}, {"key": 3}])
def test_a_setting_that_only_sounds_like_a_key_still_counts(kept):
    assert hidden(kept) == kept


def test_a_commands_key_is_hidden():
    command = ["judge", "--api-key", ONE, f"--token={ONE}", "--model", "m"]
    assert hidden_arguments(command) == [
        "judge",
        "--api-key",
        "[key]",
        "--token=[key]",
        *command[4:],
    ]


@pytest.mark.parametrize(
    "word",
    [
        "Authorization: Bearer KEY",
        "x-api-key: KEY",
        '{"api_key":"KEY","model":"strong"}',
        "exec python j.py --api-key KEY --model strong",
        "OPENAI_API_KEY=KEY exec python j.py --model strong",
        "http://127.0.0.1:1/v1?api_key=KEY&model=strong",
        "postgres://app:KEY@127.0.0.1/db",
        "OPENAI_API_KEY=$TEAM_TOKEN exec python j.py --prompt-key strong-2 --key grounded-v1",
    ],
)
def test_a_key_inside_a_commands_word_is_hidden_and_the_rest_still_counts(word):
    def holding(key):
        return ["sh", "-c", re.sub(r"\bKEY\b", key, word)]

    assert hidden_arguments(holding(ONE)) == holding("[key]")


def test_a_key_is_known_in_any_spelling_of_its_name_and_in_an_address_or_a_header():
    def settings(key):
        names = ("secretAccessKey", "gatewayToken", "dbPassword", "API_KEY_2")
        return dict.fromkeys(names, key) | {
            "url": f"http://127.0.0.1:1/v1?api_key={key}&model=m",
            "headers": [["Authorization", key], ["Accept", "text/v1"]],
            "criteria": "An answer that holds password: hunter22 fails.",
        }

    assert hidden(settings(ONE)) == settings("[key]")


@pytest.mark.parametrize(
    "name", ["PGPASSWORD", "DB_PASSWD", "GATEWAY_AUTH", "AZURE_CONNECTION_STRING", "API_KEY_2"]
)
def test_a_variables_key_is_taken_out_even_of_a_text_that_was_cut_short(name, monkeypatch):
    monkeypatch.setenv(name, key := "a1b2c3d4-" * 4)
    monkeypatch.setenv("PROXY_AUTH", "disabled")
    assert redact(f"{key} is disabled: {key[:30]}...") == "[key] is disabled: [key]..."


def test_a_key_in_a_case_is_in_neither_the_history_nor_the_report(team, monkeypatch):
    monkeypatch.setenv("APP_API_KEY", ONE)
    team.texts["c1"] = f"Use {ONE} or pg://u:{OTHER}@db, as is written at some length below. [1]"
    team.save()
    done = team.run("run", "--html", "r.html")
    assert leaks(done.out) == ["cases.jsonl"]

import json
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.browser import HOSTILE, chromium, visit
from tests.support.commands import command
from tests.support.labelling import CASES, FILES, LABELS, write_cases, written
from tests.support.server import JudgeServer

pytestmark = pytest.mark.heavy


@contextmanager
def serving(*flags):
    arguments = [sys.executable, "-m", "calibrate", "label", "--no-open", *map(str, flags)]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip(), process
        finally:
            process.kill()


def press(page, key, progress):
    page.keyboard.press(key)
    page.locator("#count").get_by_text(progress).wait_for()


def test_twenty_cases_by_keyboard_and_then_a_run_give_a_kappa():
    cases = write_cases(20)
    for n, case in enumerate(cases):
        case.update(input=HOSTILE[n % len(HOSTILE)], actual_output=f"answer {n}.")
    CASES.write_text("\n".join(map(json.dumps, cases)))
    Path("guide.md").write_text(f"# Rules\n\n**Be fair.** {HOSTILE[0]} {HOSTILE[1]}")

    def judge(call):  # passes the first 12, where the person below passes the first 10
        passed = any(f"answer {n}." in call.prompt for n in range(12))
        return {"reason": "", "verdict": "yes" if passed else "no"}

    with JudgeServer(reply=judge) as server:
        Path("calibrate.toml").write_text(
            f'[judges.j]\ncriteria = "It is <b>right</b>."\nmodel = "openai:m"\n'
            f'base_url = "{server.url}/v1"\ncases = "{CASES}"\nlabels = "{LABELS}"\nrepeats = 1\n'
        )
        with (
            serving("--annotator", "ana") as (address, process),
            chromium() as browser,
            visit(browser, address) as page,
        ):
            page.get_by_text("0 of 20").wait_for()
            assert page.inner_text("#question") == "It is <b>right</b>."
            assert page.inner_text("#guide strong") == "Be fair."
            page.keyboard.press("n")
            page.keyboard.type("1 us 返品")
            page.keyboard.press("Enter")
            press(page, "1", "1 of 20")
            press(page, "u", "0 of 20")
            assert (page.input_value("#note"), written()) == ("1 us 返品", [])
            press(page, "s", "1 skipped")
            for done in range(1, 21):
                if done == 20:
                    page.click("#again")
                n = int(page.inner_text(".actual_output .text").split()[1][:-1])
                assert page.inner_text(".input .text") == cases[n]["input"]
                press(page, "1" if n < 10 else "2", f"{done} of 20")
                assert sum(bool(row["label"]) for row in written()) == done
            assert page.inner_text("#end-title") == "Every case is labelled"
            process.send_signal(signal.SIGINT)
            assert process.wait(10) == 0
        (result,) = command("run", "--json").json["judges"]
    # 18 of 20 agree, and chance agreement is a half.
    assert (result["cases"], result["kappa"]["value"]) == (20, pytest.approx(0.8))
    assert [row["note"] for row in written() if row["note"]] == ["1 us 返品"]


def test_settling_on_a_phone_and_an_answer_that_cannot_be_saved():
    write_cases(2, alternative_output=HOSTILE[-1])
    rows = [f"c{n},{said},<i>why</i>" for n in (0, 1) for said in ("ana,a", "bo,b")]
    LABELS.write_text("\n".join(["case_id,annotator,label,note", *rows]))
    phone = {"viewport": {"width": 360, "height": 700}, "color_scheme": "dark"}
    with (
        serving("--annotator", "cy", "--settle", *FILES) as (address, process),
        chromium() as browser,
        visit(browser, address, **phone) as page,
    ):
        assert "<i>why</i>" in page.inner_text(".opinions")
        page.get_by_role("button", name=page.inner_text(".opinion:has-text('bo') b")).click()
        page.get_by_text("1 of 2 settled").wait_for()
        assert (written()[-1]["annotator"], written()[-1]["label"]) == ("adjudicated", "b")
        process.kill()
        process.wait()
        page.keyboard.press("1")
        page.get_by_text("Not saved").wait_for()
        assert page.inner_text("#count") == "1 of 2 settled"

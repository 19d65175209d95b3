import json
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.browser import HOSTILE, PHONE, visit
from tests.support.commands import command
from tests.support.labelling import CASES, FILES, LABELS, served, serving, sit, write_cases, written
from tests.support.server import JudgeServer

pytestmark = pytest.mark.heavy


def ready(page):
    """Wait out the moment in which a new case takes no answer."""
    page.locator("body:not(.unseen) #case section, #end:visible").first.wait_for()


def press(page, keys, progress):
    ready(page)
    for key in keys.split():
        page.keyboard.press(key)
    page.locator("#count").get_by_text(progress).wait_for()


@contextmanager
def labelling(browser, session, **options):
    with served(session) as address, visit(browser, address, **options) as page:
        ready(page)
        yield page


def labels():
    return [row["label"] for row in written()]


def test_twenty_cases_by_keyboard_and_then_a_run_give_a_kappa(browser):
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
            visit(browser, address) as page,
        ):
            page.get_by_text("0 of 20").wait_for()
            assert page.inner_text("#question") == "It is <b>right</b>."
            assert page.inner_text("#guide strong") == "Be fair."
            page.keyboard.press("n")
            page.keyboard.type("1 us 返品")
            page.keyboard.press("Escape")
            press(page, "1", "1 of 20")
            press(page, "u", "0 of 20")
            assert (page.input_value("#note"), written()) == ("1 us 返品", [])
            press(page, "s", "1 skipped")
            for done in range(1, 21):
                if done == 20:
                    page.click("#again")
                n = int(page.inner_text(".actual_output .text").split()[1][:-1])
                assert page.locator(".input .prose > .text").text_content() == cases[n]["input"]
                press(page, "1" if n < 10 else "2", f"{done} of 20")
                assert sum(bool(row["label"]) for row in written()) == done
            assert page.inner_text("#end-title") == "Every case is labelled"
            process.send_signal(signal.SIGINT)
            assert process.wait(10) == 0
        (result,) = command("run", "--json").json["judges"]
    # 18 of 20 agree, and chance agreement is a half.
    assert (result["cases"], result["kappa"]["value"]) == (20, pytest.approx(0.8))
    assert [row["note"] for row in written() if row["note"]] == ["1 us 返品"]


def test_settling_on_a_phone_and_an_answer_that_cannot_be_saved(browser):
    write_cases(2, alternative_output=HOSTILE[-1])
    rows = [f"c{n},{said},<i>why</i>" for n in (0, 1) for said in ("ana,a", "bo,b")]
    LABELS.write_text("\n".join(["case_id,annotator,label,note", *rows]))
    with (
        serving("--annotator", "cy", "--settle", *FILES) as (address, process),
        visit(browser, address, **PHONE) as page,
    ):
        assert "<i>why</i>" in page.inner_text(".opinions")
        page.get_by_role("button", name=page.inner_text(".opinion:has-text('bo') b")).click()
        page.get_by_text("1 of 2 settled").wait_for()
        assert (written()[-1]["annotator"], written()[-1]["label"]) == ("adjudicated", "b")
        process.kill()
        process.wait()
        ready(page)
        page.keyboard.press("1")
        page.get_by_text("Not saved").wait_for()
        assert page.inner_text("#count") == "1 of 2 settled"


def test_a_double_click_or_a_second_press_gives_one_label(browser):
    write_cases(5)
    with labelling(browser, sit("ana")) as page:
        page.get_by_role("button", name="pass").dblclick(delay=60)
        ready(page)
        # Pressed from within the page, so that a busy machine cannot stretch the gap.
        page.evaluate("""async () => {
            const press = () => document.body.dispatchEvent(
                new KeyboardEvent("keydown", { key: "2", bubbles: true }));
            new MutationObserver((_, watch) => (watch.disconnect(), setTimeout(press, 150)))
                .observe(document.getElementById("count"), { childList: true });
            press();
            await new Promise((done) => setTimeout(done, 600));
        }""")
        assert labels() == ["pass", "fail"]


def test_a_number_of_two_digits_is_one_label_and_the_scale_outlasts_the_sitting(browser):
    write_cases(4)
    with labelling(browser, sit("ana", scales=["0-10"])) as page:
        press(page, "1 Enter", "1 of 4")
    with labelling(browser, sit("ana")) as page:
        assert page.locator("#choices button").count() == 11
        press(page, "1 0", "2 of 4")
        press(page, "0", "3 of 4")
    assert labels() == ["1", "10", "0"]


def test_typed_text_is_never_a_shortcut_and_a_note_outlasts_a_link_and_a_reload(browser):
    write_cases(3)
    Path("guide.md").write_text("[More](page.css)\n\n" + "A rule.\n\n" * 60)
    note = "Wrong.\n1. the data is unsupported"
    with labelling(browser, sit("ana"), **PHONE) as page:
        page.keyboard.press("n")
        page.keyboard.type(note)
        assert not page.is_visible("#guide")
        page.click("#fold summary")
        assert page.locator(".guide").bounding_box()["height"] > 1000
        with page.expect_popup():
            page.get_by_role("link", name="More").click()
        page.reload()
        ready(page)
        assert (page.input_value("#note"), LABELS.exists()) == (note, False)
        press(page, "2", "1 of 3")
        assert page.input_value("#note") == ""
    assert [(row["label"], row["note"]) for row in written()] == [("fail", note)]


def test_a_sheets_scale_and_notes_are_there_when_the_page_opens(browser):
    write_cases(2)
    ana = ["label", "--annotator", "ana", *FILES]
    command(*ana, "--export", "out.csv", "--scale", "0-10", "--criterion", "tone")
    sheet = Path("out.csv").read_text("utf-8")
    sheet = sheet.replace("answer 0,,", "answer 0,1,").replace("answer 1,,", "answer 1,,ask legal")
    Path("out.csv").write_text(sheet, "utf-8")
    command(*ana, "--import", "out.csv")
    with labelling(browser, sit("ana")) as page:
        assert page.inner_text("#question") == "How do you rate this answer on “tone”?"
        assert page.locator("#choices button").count() == 11
        assert page.input_value("#note") == "ask legal"


def test_whoever_settles_is_told_which_answer_a_note_means(browser):
    write_cases(6, alternative_output="the other")
    for name, liked in (("ana", "answer"), ("bo", "the other")):
        session = sit(name)
        while session.waiting:
            first = session.shown(session.current)["parts"][1]["items"][0]
            said = "first" if first.startswith(liked) else "second"
            session.answer([said], f"the {said} answer")
    assert {row["order_shown"] for row in written()} == {"ab", "ba"}
    with labelling(browser, sit("cy", settle=True)) as page:
        for done in range(1, 7):
            for opinion in page.locator(".opinion").all():
                agrees = f"the {opinion.locator('b').inner_text()} answer" in opinion.inner_text()
                assert agrees == ("in this order" in opinion.inner_text())
                assert agrees != ("other way round" in opinion.inner_text())
            press(page, "3", f"{done} of 6")


def test_space_passes_over_no_line_of_a_long_case(browser):
    write_cases(1, context="\n".join(f"line {n}" for n in range(120)))
    with labelling(browser, sit("ana")) as page:
        page.keyboard.press("Space")
        page.wait_for_function("() => document.getElementById('scroller').scrollTop > 0")
        page.wait_for_timeout(400)
        top, foot = (page.locator(bar).bounding_box() for bar in ("header", "footer"))
        moved = page.locator("#scroller").evaluate("one => one.scrollTop")
        assert 200 < moved <= foot["y"] - top["height"]


def test_two_people_who_start_at_once_share_the_work(browser):
    write_cases(2)
    Path("queue.csv").write_text("case_id\nc0\nc1\n")
    ana, bo = (sit(name, Path("queue.csv"), unlabelled=True) for name in ("ana", "bo"))
    with labelling(browser, ana) as one, labelling(browser, bo) as other:
        press(other, "1", "1 of 1")
        press(one, "1", "1 of 1")
    assert [(r["case_id"], r["annotator"]) for r in written()] == [("c1", "bo"), ("c0", "ana")]


def test_any_own_label_of_an_earlier_sitting_can_be_corrected(browser):
    write_cases(4)
    rows = ["c0,ana,pass", "c1,ana,pass", "c2,bo,pass"]
    LABELS.write_text("\n".join(["case_id,annotator,label", *rows]))
    with labelling(browser, sit("ana")) as page:
        page.fill("#note", "half written")
        page.click("#list")
        page.get_by_text("2 of your cases.").wait_for()
        page.keyboard.type("answer 0")
        page.get_by_text("1 of your cases match").wait_for()
        page.click("#rows button")
        page.locator("#revisiting").wait_for()
        assert page.locator("#choices [aria-pressed=true] bdi").inner_text() == "pass"
        press(page, "2", "2 of 4")
        page.get_by_text("Saved: fail").wait_for()
        assert page.input_value("#note") == "half written"
    assert [(r["case_id"], r["label"]) for r in written()][1:] == [("c2", "pass"), ("c0", "fail")]


def test_several_criteria_are_labelled_in_one_pass(browser):
    write_cases(2)
    session = sit("ana", criteria=["facts", "tone", "safe"], scales=["binary", "0-10", "binary"])
    with labelling(browser, session) as page:
        press(page, "1 Enter", "0 of 2")
        assert not LABELS.exists()
        press(page, "1 0 2 Enter", "1 of 2")
        ready(page)
        for criterion, choice in (("tone", "1"), ("safe", "pass"), ("facts", "fail")):
            page.get_by_label(criterion).locator(f"[value='{choice}']").click()
        page.click("#save")
        page.get_by_text("Every case is labelled").wait_for()
    assert labels() == ["pass", "10", "fail", "fail", "1", "pass"]
    assert [row["criterion"] for row in written()] == ["facts", "tone", "safe"] * 2


def test_an_import_erases_no_note_and_what_is_refused_changes_nothing_on_the_page(browser):
    def imported(label):
        Path("in.csv").write_text(sheet.replace("answer 0,,", f"answer 0,{label},"), "utf-8")
        return command(*ana, "--import", "in.csv")

    write_cases(1)
    ana = ["label", "--annotator", "ana", *FILES]
    command(*ana, "--export", "out.csv", "--scale", "1-5")
    sheet = Path("out.csv").read_text("utf-8")
    with labelling(browser, sit("ana", scales=["1-5"])) as page:
        page.fill("#note", "too curt")
        page.get_by_role("button", name="2", exact=True).click()
        page.get_by_text("1 of 1").wait_for()
    assert (imported(3).code, imported(4.5).code) == (0, 2)
    assert command(*ana, "--review", "--no-open", "--scale", "0-10").code == 2
    with labelling(browser, sit("ana")) as page:
        assert page.inner_text("#rows button b") == "3"
        page.click("#rows button")
        page.locator("#revisiting").wait_for()
        assert page.input_value("#note") == "too curt"
        assert page.locator("#choices button").count() == 5


def test_a_skipped_cases_note_can_be_cleared(browser):
    write_cases(1)
    for was, now in (("", "ask legal"), ("ask legal", ""), ("", "")):
        with labelling(browser, sit("ana")) as page:
            assert page.input_value("#note") == was
            page.fill("#note", now)
            press(page, "Escape s", "1 skipped")

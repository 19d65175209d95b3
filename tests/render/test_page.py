from pathlib import Path

import pytest

from calibrate import Case, agree, evaluate, observe
from calibrate.metrics import ExactMatch, PatternMatch
from tests.support.browser import HOSTILE, chromium, visit

pytestmark = pytest.mark.heavy

PHONE = {"viewport": {"width": 360, "height": 700}, "color_scheme": "dark"}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def opened(browser, result, **options):
    result.to_html("report.html")
    return visit(browser, Path("report.html").resolve().as_uri(), offline=True, **options)


@pytest.mark.parametrize("options", [{}, PHONE])
def test_hostile_text_stays_text_and_cases_can_be_searched_and_filtered(browser, options):
    ids = [f"{HOSTILE[n % 7]}#{n}" for n in range(70)]
    cases = [{"id": case, "input": case, "actual_output": f"answer {case}\0"} for case in ids]
    classes = HOSTILE[1], HOSTILE[4]
    labels = [
        {"id": case, "annotator": name, "criterion": HOSTILE[2], "label": classes[n % 2]}
        for n, case in enumerate(ids)
        for name in HOSTILE[:2]
    ]
    # The first 30 are always wrong, and the next 10 are wrong once in three calls.
    verdicts = [
        {
            "id": case,
            "judge_name": HOSTILE[0],
            "criterion": HOSTILE[2],
            "repeat": repeat,
            "verdict": classes[(n + (n < 30 or (n < 40 and repeat == 0))) % 2],
            "reason": f"why-{n}-{repeat} {HOSTILE[0]}",
        }
        for n, case in enumerate(ids)
        for repeat in range(3)
    ]
    with opened(browser, agree(labels, verdicts, cases=cases), **options) as page:
        entries = page.locator(".entry")
        assert page.inner_text(".about bdi") == f"{HOSTILE[0]} on {HOSTILE[2]}"
        assert (page.inner_text(".found"), entries.count()) == ("40 of 40 cases", 25)
        page.click(".more")
        assert entries.count() == 40
        page.get_by_label("Kind").select_option("Unstable")
        assert entries.count() == 10
        page.get_by_label("Kind").select_option("")
        page.get_by_label("Search").fill("يمكنك")
        assert entries.count() == 5
        page.get_by_label("Search").fill("WHY-7-2")
        entries.click()
        details = page.inner_text(".opened")
        assert all(f"why-7-{repeat} {HOSTILE[0]}" in details for repeat in range(3))
        assert ids[7] in details
        assert page.locator(".remark").count() == 5
        ink = page.evaluate("getComputedStyle(document.body).color")
        label = page.locator("svg text", has_text="This judge")
        assert label.evaluate("text => getComputedStyle(text).fill") == ink
        assert (int(ink[4:].split(",")[0]) > 128) == (options is PHONE)


def test_an_evaluation_lists_its_failures_first_with_their_spans(browser):
    @observe(name=HOSTILE[1], type="retriever", metrics=[PatternMatch("never")])
    def retrieve(question):
        return HOSTILE[0]

    @observe()
    def answer(question):
        return retrieve(question) if question == HOSTILE[4] else "yes"

    cases = [Case(id=text, input=text, expected_output="yes") for text in ("fine", HOSTILE[4])]
    with opened(browser, evaluate(cases, [ExactMatch()], app=answer), **PHONE) as page:
        assert page.inner_text("h1") == "This run fails."
        assert page.locator(".entry > summary code").all_inner_texts() == [HOSTILE[4], "fine"]
        page.locator(".entry > summary").first.click()
        retriever = page.locator(".span", has=page.locator(".tag", has_text="retriever"))
        assert retriever.evaluate("span => span.style.getPropertyValue('--depth')") == "2"
        retriever.locator("summary").click()
        assert HOSTILE[1] in retriever.inner_text()
        assert HOSTILE[0] in retriever.inner_text()
        assert "failed" in retriever.locator("summary").inner_text()

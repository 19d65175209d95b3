"""The case viewer, on both pages."""

import json
from contextlib import ExitStack

import pytest

from calibrate import Dataset, agree
from tests.support.browser import HOSTILE, PHONE, opened, visit
from tests.support.labelling import CASES, served, sit
from tests.support.reports import AGENT

pytestmark = pytest.mark.heavy


@pytest.fixture(params=["labelling", "report"])
def viewer(request, browser):
    """Opens a page that shows this one case."""

    def show(case, **options):
        CASES.write_text(json.dumps({"id": "c", **case}))
        if request.param == "labelling":
            address = stack.enter_context(served(sit("ana")))
            page = stack.enter_context(visit(browser, address, **options))
        else:
            result = agree({"c": "pass"}, {"c": "fail"}, cases=Dataset.load(CASES))
            page = stack.enter_context(opened(browser, result, **options))
            page.click(".entry > summary")
        page.wait_for_selector(".passages")
        return page

    with ExitStack() as stack:
        yield show


def test_an_agents_conversation_is_shown_in_order_and_formatted_with_raw_text_a_key_away(viewer):
    page = viewer(AGENT, **PHONE)
    texts = lambda selector: page.locator(selector).all_inner_texts()  # noqa: E731
    assert [said.lower() for said in texts(".speaker")] == ["user", "assistant", "user"]
    assert texts(".turn:nth-child(2) .call .tool code") == texts(".tool code") == ["find", "refund"]
    assert '"id": 12345678901234567890' in texts(".call .code")[0]
    assert "two\n" in texts(".call .code")[1]
    assert texts(".failed .side:last-child") == ["Failed\n\ntimed out"]
    assert page.locator(".turn img").evaluate("image => image.naturalWidth") == 1
    assert texts(".formatted td") == ["Mug", "a|b"]
    assert texts(".formatted strong") == ["bold"]
    assert texts(".item > span") == ["1.", "•", "3."]
    assert "def f():\n    return 2*3*4" in texts(".code")[-1]
    assert "monospace" in page.locator(".code").last.evaluate("e => getComputedStyle(e).fontFamily")
    assert "2*3*4 and __init__ and a_b_c" in page.inner_text("body")
    assert "(http://127.0.0.1:9/x.png)" in page.inner_text("body")

    # The first clause of a right-to-left turn is at the right.
    first, last = (
        page.locator(".turn")
        .last.locator(".text")
        .evaluate("""({ firstChild }) =>
        [0, firstChild.length - 2].map((at) => {
            const range = new Range();
            range.setStart(firstChild, at), range.setEnd(firstChild, at + 1);
            return range.getBoundingClientRect().x;
        })""")
    )
    assert first > last

    page.keyboard.press("r")
    assert AGENT["actual_output"] in page.inner_text("body")
    assert not page.locator(".formatted table").is_visible()


def test_no_text_runs_or_is_lost_or_hangs_the_page(viewer):
    wrapped = [form.format(text) for text in HOSTILE for form in ("**{}**", "- {}", "```\n{}")]
    slow = ["**a " * 5000, "> " * 5000 + "deep", "- " * 5000 + "x", "[a](" * 5000, "[" * 9000]
    linked = "[here](javascript:window.ran=1) [1]: kept"
    page = viewer({"context": [*wrapped, *slow, linked], "actual_output": "a = 1;\n# b\nc = 2;"})
    shown = page.locator(".prose > :first-child").all_text_contents()
    assert all(text in shown[at * 3 + form] for at, text in enumerate(HOSTILE) for form in range(3))
    assert shown[-2:] == [linked, "a = 1;\n# b\nc = 2;"]
    assert page.locator(".passages :is(a, img, script)").count() == 0

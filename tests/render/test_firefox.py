"""The main paths of both pages, in Firefox."""

from pathlib import Path

import pytest

from calibrate import agree
from tests.support.browser import firefox
from tests.support.labelling import served, sit, write_cases, written
from tests.support.reports import AGENT

pytestmark = pytest.mark.heavy


class Window:
    def __init__(self, driver):
        self.driver = driver

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def wait(self, selector, text=""):
        from selenium.common import StaleElementReferenceException
        from selenium.webdriver.support.wait import WebDriverWait

        wait = WebDriverWait(self.driver, 20, 0.05, [StaleElementReferenceException])
        return wait.until(lambda _: [one for one in self.all(selector) if text in one.text])[0]

    def type(self, keys):
        self.driver.switch_to.active_element.send_keys(keys)


@pytest.fixture(scope="module")
def window():
    with firefox() as driver:
        yield Window(driver)


def test_labelling_noting_undoing_and_going_back(window):
    from selenium.webdriver import ActionChains, Keys

    def ready(progress):
        window.wait("#count", progress)
        window.wait("body:not(.unseen)")

    write_cases(3, **AGENT)
    with served(sit("ana", scales=["0-10"])) as address:
        window.driver.get(address)
        ready("0 of 3")
        assert [one.text for one in window.all(".tool code")] == ["find", "refund"]
        window.type("n")
        window.type(f"Bad.{Keys.ENTER}1. unsure{Keys.ESCAPE}")
        window.type("10")
        ready("1 of 3")
        ActionChains(window.driver).double_click(window.wait("[value='7']")).perform()
        ready("2 of 3")
        window.type("3")
        ready("3 of 3")
        window.type("u")
        ready("2 of 3")
        window.type("l")
        window.wait("#rows button", "7").click()
        window.wait("#revisiting", "before")
        ready("2 of 3")
        window.type("8")
        window.wait("#last", "Saved: 8")
    assert [(r["label"], r["note"]) for r in written()] == [("10", "Bad.\n1. unsure"), ("8", "")]


def test_filtering_searching_and_opening_a_report(window):
    cases = write_cases(200, **AGENT)
    for n, case in enumerate(cases):
        case["metadata"] = {"language": "de" if n < 60 else "en"}
    labels = ["pass", "fail"] * 100
    agree(labels, ["pass"] * 60 + labels[60:], cases=cases).to_html("report.html")
    window.driver.get(Path("report.html").resolve().as_uri())
    window.wait(".found", "30 of 200")
    window.wait(".cell [role=button]", "70").click()
    window.wait(".found", "70 of 200")
    window.wait("g[data-pick] text", "de").click()
    window.wait(".found", "60 of 200")
    window.wait("input[type=search]").send_keys("c5")
    assert window.wait(".entry code").text == "c5"
    window.wait(".entry summary").click()
    window.wait(".formatted td", "Mug")
    window.type("r")
    window.wait(".source", "**bold**")

"""Headless browsers. In Chromium, every error and outside request of a page is recorded."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
QUIET_FIREFOX = {
    "app.normandy.enabled": False,
    "app.update.enabled": False,
    "browser.region.network.url": "",
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "toolkit.telemetry.enabled": False,
}
PHONE = {"viewport": {"width": 360, "height": 700}, "color_scheme": "dark"}
HOSTILE = [
    "</script><script>window.ran = 1</script>",
    '<img src=x onerror="window.ran = 1"> <!--<script>',
    "{{ 7*7 }} $x^$ [bold] a|b &amp;",
    "=SUM(1,2); \"quoted\", 'single'",
    "返品は30日以内です 🙂",
    "يمكنك الإرجاع خلال ٣٠ يومًا.",
    "W" * 400,
]


def installed(program):
    if (path := shutil.which(program)) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not on PATH")
    return path


@contextmanager
def chromium():
    path = installed("chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=QUIET)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def visit(browser, address, **options):
    """A page that must raise no error, run no injected script and ask no other address."""
    context = browser.new_context(**options)
    page, faults = context.new_page(), []
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda said: "Content Security" in said.text and faults.append(said.text))
    page.on("request", lambda sent: sent.url.startswith(address) or faults.append(sent.url))
    try:
        page.goto(address)
        yield page
        assert page.evaluate("window.ran") is None
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert faults == []
    finally:
        context.close()


def opened(browser, result, **options):
    """A visit to a result's report."""
    result.to_html("report.html")
    return visit(browser, Path("report.html").resolve().as_uri(), offline=True, **options)


@contextmanager
def firefox():
    """Given both programs, Selenium looks for nothing and reports nothing."""
    program = shutil.which("firefox-esr") or installed("firefox")
    driver = installed("geckodriver")
    from selenium import webdriver

    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("-headless")
    for name, value in QUIET_FIREFOX.items():
        options.set_preference(name, value)
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as window:
        window.set_window_size(1280, 900)
        yield window

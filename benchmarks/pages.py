"""How long the report takes to write and to open, with a simulated judge.

    python benchmarks/pages.py [CASES ...]

Every case is unstable, so every one is listed, with about 1,000 characters of text and five
reasons. It needs `chromium` on PATH, and playwright.
"""

import random
import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from calibrate import agree

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


def simulated(size):
    chance = random.Random(0)
    vocabulary = [f"word{n}" for n in range(5000)]

    def text(words):
        return " ".join(chance.choices(vocabulary, k=words))

    cases = [{"id": f"c{n}", "input": text(20), "actual_output": text(95)} for n in range(size)]
    labels = {case["id"]: chance.choice(["pass", "fail"]) for case in cases}
    verdicts = [
        {"id": case, "repeat": repeat, "verdict": verdict, "reason": text(20)}
        for case, label in labels.items()
        for repeat, verdict in enumerate(["pass", "fail", label, label, label])
    ]
    return agree(labels, verdicts, cases=cases)


def main(sizes):
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        path = Path(folder, "report.html")
        simulated(50).to_html(path)  # imports are not part of the figure
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        print("cases  write (CPU s)    MB  open (s)  first search (s)")
        for size in sizes:
            result, began = simulated(size), time.process_time()
            result.to_html(path)
            written, page = time.process_time() - began, browser.new_page()
            began = time.perf_counter()
            page.goto(path.as_uri())
            page.wait_for_selector(".entry")
            opened = time.perf_counter()
            page.get_by_label("Search").fill("no such words")
            page.wait_for_selector(".entry", state="detached")
            searched, megabytes = time.perf_counter() - opened, path.stat().st_size / 1e6
            print(
                f"{size:5} {written:14.2f} {megabytes:5.1f} {opened - began:9.2f} {searched:17.2f}"
            )
            page.close()
        browser.close()


if __name__ == "__main__":
    main(list(map(int, sys.argv[1:])) or [1_000, 10_000])

"""How long the report takes to write and to open, and the labelling page to move on.

    python benchmarks/pages.py [CASES ...]

The judge is simulated. Every case is unstable, so every one is listed, with about 1,000
characters of text and five reasons. The labels file already has a row for every case, and a
second annotator adds one before each answer. It needs `chromium` on PATH, and playwright.
"""

import json
import random
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from calibrate import agree
from calibrate.labelling.file import LabelFile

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


ANSWER = """() => new Promise((done) => {
    const began = performance.now();
    new MutationObserver((_, watch) => {
        watch.disconnect();
        requestAnimationFrame(() => done(performance.now() - began));
    }).observe(document.getElementById("case"), { childList: true });
    document.querySelector("#choices button").click();
})"""


def labelling(browser, folder, result):
    """The milliseconds from each of 20 answers to the frame that shows the next case."""
    cases, labels = Path(folder, "cases.jsonl"), Path(folder, "labels.csv")
    cases.write_text(
        "\n".join(json.dumps({"id": c.id, **c.content()}) for c in result.texts.values())
    )
    rows = (f"{case.id},bo,pass,{case.hash()},binary\n" for case in result.texts.values())
    labels.write_text("case_id,annotator,label,case_hash,scale\n" + "".join(rows))
    flags = ["--annotator", "ana", "--cases", cases, "--labels", labels, "--no-open"]
    command, other = (
        [sys.executable, "-m", "calibrate", "label", *flags],
        LabelFile(labels, {}, None),
    )
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            page, took = browser.new_page(), []
            page.goto(server.stdout.readline().decode())
            for n in range(20):
                other.put([{"id": f"c{n}", "annotator": "cy", "label": "fail"}])
                page.wait_for_selector("body:not(.unseen) #case section")
                took.append(page.evaluate(ANSWER))
            page.close()
            return took
        finally:
            server.kill()


def main(sizes):
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        path = Path(folder, "report.html")
        simulated(50).to_html(path)  # imports are not part of the figure
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        print(
            "cases  write (CPU s)    MB  open (s)  first search (s)  next case (ms): median, worst"
        )
        for size in sizes:
            result, began = simulated(size), time.process_time()
            result.to_html(path)
            written, page = time.process_time() - began, browser.new_page()
            began = time.perf_counter()
            page.goto(path.as_uri())
            page.wait_for_selector(".entry")
            opened = time.perf_counter()
            page.locator("input[type=search]").fill("no such words")
            page.wait_for_selector(".entry", state="detached")
            searched, megabytes = time.perf_counter() - opened, path.stat().st_size / 1e6
            page.close()
            took = labelling(browser, folder, result)
            print(
                f"{size:5} {written:14.2f} {megabytes:5.1f} {opened - began:9.2f}"
                f" {searched:17.2f}"
                f" {statistics.median(took):23.0f} {max(took):6.0f}"
            )
        browser.close()


if __name__ == "__main__":
    main(list(map(int, sys.argv[1:])) or [1_000, 10_000])

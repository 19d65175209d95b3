"""The README and the docs: their code runs, and their links and flags exist."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import command
from tests.support.places import ROOT
from tests.support.server import JudgeServer, varied_reply

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    """A page's code, less the blocks marked as fragments."""
    found = re.findall(
        rf"^(<!-- fragment -->\n)?```{language}\n(.*?)^```", page.read_text(), re.M | re.S
    )
    return [code for fragment, code in found if not fragment]


@pytest.mark.heavy
@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_blocks_run_in_a_new_project(page):
    command("init")
    Path("page.py").write_text("\n".join(blocks(page, "python")))
    with JudgeServer(reply=varied_reply(flip=0.05)) as server:
        environment = os.environ | server.env | {"PYTHONPATH": str(ROOT), "MPLBACKEND": "agg"}
        done = subprocess.run(
            [sys.executable, "page.py"], env=environment, capture_output=True, text=True
        )
    assert done.returncode == 0, done.stderr


@each_page
def test_every_flag_in_a_shell_block_exists(page):
    for code in re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.M | re.S):
        for line in re.findall(r"\bcalibrate ([a-z][^#|&\n]*)", code.replace("\\\n", " ")):
            name, *rest = line.split()
            nested = (
                rest[:1] if name in ("dataset", "history") and rest and rest[0].isalpha() else []
            )
            usage = command(name, *nested, "--help")
            assert usage.code == 0, line
            flags = [word.partition("=")[0] for word in rest if word.startswith("--")]
            # `calibrate test` hands any other flag to pytest.
            assert name == "test" or [f for f in flags if f not in usage.out] == [], line


@each_page
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]

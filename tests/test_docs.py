"""The README and the docs: their code runs, and their links and flags exist."""

import inspect
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from docs import make_api
from tests.support.commands import command
from tests.support.places import ROOT
from tests.support.server import JudgeServer, varied_reply

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
PUBLIC = {name: make_api.load(name, package) for name, (package, _) in make_api.public().items()}
FUNCTIONS = {name: thing for name, thing in PUBLIC.items() if inspect.isfunction(thing)}


def anchors(page):
    """The anchors of a page's headings. As on GitHub, one that is taken gets a number."""
    seen = Counter()
    for heading in re.findall(r"^#+ (.*)", page.read_text(), re.M):
        slug = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        yield f"{slug}-{seen[slug]}" if seen[slug] else slug
        seen[slug] += 1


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
            assert anchor in anchors(linked)


def test_the_api_reference_is_up_to_date():
    current = make_api.PAGE.read_text(encoding="utf-8") == make_api.page()
    assert current, "docs/api.md is out of date. Run: python docs/make_api.py"


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_public_function_documents_every_parameter_and_has_an_example(name):
    doc = make_api.docstring(FUNCTIONS[name])
    documented = {one.arg_name.lstrip("*") for one in doc.params}
    assert documented == set(inspect.signature(FUNCTIONS[name]).parameters), "under Args:"
    assert doc.examples, "it has no Example:"

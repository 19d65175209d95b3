import re
import shutil

import pytest

from tests.support.places import ROOT

pytestmark = pytest.mark.heavy


def run(notebook, folder):
    from nbclient import NotebookClient

    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": str(folder)}}).execute()


def figures(notebook):
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", ()))
    text = "".join(output.get("text") or output["data"]["text/plain"] for output in outputs)
    return set(re.findall(r"\d+\.\d+", text))


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_and_gives_its_saved_figures(path, tmp_path):
    import nbformat

    shutil.copytree(ROOT / "annotations", "annotations")
    (tmp_path / "notebooks").mkdir()
    notebook = nbformat.read(path, 4)
    saved = figures(notebook)
    run(notebook, tmp_path / "notebooks")
    assert saved
    assert saved <= figures(notebook), "Run: jupyter execute --inplace notebooks/*.ipynb"


def test_sync_calls_work_inside_the_kernels_loop(tmp_path):
    from nbformat.v4 import new_code_cell, new_notebook

    code = """
from calibrate import Case, Rubric, calibrate_judge, evaluate

judge = Rubric("It is kind.", model=lambda prompt: "no" if "Go away" in prompt else "yes")
cases = [Case(id=text, actual_output=text) for text in ("Welcome!", "Go away.")]
display(evaluate(cases, [judge]))
calibrate_judge(judge, cases, ["pass", "fail"], repeats=2)
"""
    notebook = new_notebook(cells=[new_code_cell(code)])
    run(notebook, tmp_path)
    shown = [output.get("data", {}).get("text/html", "") for output in notebook.cells[0].outputs]
    assert "1 passed, 1 failed" in "".join(shown)
    assert "the label 100% of the time" in shown[-1]

import pytest


@pytest.fixture(autouse=True)
def _examples_run_apart(request, monkeypatch):
    """A docstring's example may write a store or a dataset, so it gets a folder of its own."""
    if isinstance(request.node, pytest.DoctestItem):
        monkeypatch.chdir(request.getfixturevalue("tmp_path"))

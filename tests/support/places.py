"""Where the tests find files."""

from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def reference(relative):
    """A file of the public reference data, which is kept outside the project. Skips without it."""
    path = ROOT.parent / "shared" / relative
    if not path.exists():
        pytest.skip("the public reference data is not beside this checkout")
    return path

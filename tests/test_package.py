import subprocess
import sys
from pathlib import Path

import calibrate
from tests.support.places import ROOT


def loaded_by(code):
    start = f"import sys; sys.path.insert(0, {str(ROOT)!r})"
    listing = f"{start}\n{code}\nprint(*sys.modules, file=sys.stderr)"
    done = subprocess.run(
        [sys.executable, "-c", listing], capture_output=True, text=True, check=True
    )
    return set(done.stderr.split())


def test_importing_loads_nothing_and_leaves_no_file():
    assert not [name for name in loaded_by("import calibrate") if name.startswith("calibrate.")]
    assert not list(Path().iterdir())


def test_every_public_name_resolves():
    assert all(getattr(calibrate, name) is not None for name in dir(calibrate))


def test_help_loads_no_heavy_library():
    code = "from calibrate.cli import main\ntry: main(['--help'])\nexcept SystemExit: pass"
    assert loaded_by(code).isdisjoint({"numpy", "pydantic", "rich", "asyncio"})


def test_a_binary_kappa_loads_no_slow_library():
    code = "import calibrate; print(calibrate.agree([0, 1, 1], [0, 1, 0]))"
    assert loaded_by(code).isdisjoint({"scipy", "sklearn", "pandas", "matplotlib", "openai"})

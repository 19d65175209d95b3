"""`calibrate test`."""

# ruff: noqa: PT028

import sys
from contextlib import suppress
from typing import Annotated

from typer import Context, Exit, Option

from calibrate.cli.commands.eval import Identifier, RequireCalibrated, Reuse
from calibrate.core.errors import InputError


def test(
    context: Context,
    repeats: Annotated[
        int,
        Option("--repeats", "--repeat", "-r", min=1, metavar="N", help="Run each test N times."),
    ] = 1,
    cache: Reuse = False,
    workers: Annotated[
        str | None, Option("-n", metavar="N", help="Run in N processes, or `auto` (pytest-xdist).")
    ] = None,
    identifier: Identifier = None,
    no_judges: Annotated[
        bool, Option("--no-judges", help="Skip whatever would ask a model, and run the rest.")
    ] = False,
    require_calibrated: RequireCalibrated = False,
) -> None:
    """Run pytest and keep the results. It takes pytest's arguments too, and exits as it does."""
    import subprocess
    from importlib.util import find_spec

    for module, package in {
        "pytest": "pytest",
        **({"xdist": "pytest-xdist"} if workers else {}),
    }.items():
        if find_spec(module) is None:
            raise InputError(f"this needs {package}. Install it with: pip install {package}")
    command = [sys.executable, "-m", "pytest", "-p", "calibrate.pytest_plugin"]
    wanted = {
        f"--calibrate-repeat={repeats}": True,
        "--calibrate-cache": cache,
        f"--calibrate-identifier={identifier}": identifier is not None,
        "--calibrate-no-judges": no_judges,
        "--calibrate-require-calibrated": require_calibrated,
        f"--numprocesses={workers}": workers is not None,
    }
    command += filter(wanted.get, wanted)
    with subprocess.Popen([*command, *context.args]) as pytest:
        while pytest.poll() is None:
            with suppress(KeyboardInterrupt):  # pytest gets it too, and has a summary to print
                pytest.wait()
    raise Exit(pytest.returncode)


test.context_settings = {"allow_extra_args": True, "ignore_unknown_options": True}  # type: ignore[attr-defined]

"""Small evaluations, pytest runs inside the test's process, and the store's rows."""

import json
import os
import sqlite3
import sys
from contextlib import closing, redirect_stderr, redirect_stdout
from io import StringIO
from itertools import cycle
from pathlib import Path
from textwrap import dedent
from unittest import mock

import pytest

from calibrate import Case, DisplayConfig, evaluate
from calibrate.metrics import metric
from tests.support.commands import Outcome

QUIET = DisplayConfig(print_results=False, show_progress=False)
YES, NO = ({"reason": f"It is a {word}.", "verdict": word} for word in ("yes", "no"))


def run(cases, metrics=(), **options):
    return evaluate(cases, metrics, **{"display_config": QUIET, **options})


def cases(pattern, **fields):
    """Cases c0, c1, ...: in "+-", the first matches its expected output and the second does not."""
    return [
        Case(id=f"c{at}", input=f"q{at}", actual_output=sign, expected_output="+", **fields)
        for at, sign in enumerate(pattern)
    ]


def scoring(*values, **settings):
    """A metric that gives these scores in turn, or raises them."""
    turns = cycle(values)

    async def scripted(case):
        if isinstance(value := next(turns), Exception):
            raise value
        return value

    return metric(scripted, **settings)


def save(path, records):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    dicts = (r.model_dump(exclude_defaults=True) if isinstance(r, Case) else r for r in records)
    Path(path).write_text("".join(json.dumps(record) + "\n" for record in dicts))


def sql(query, root="."):
    with closing(sqlite3.connect(Path(root, ".calibrate/calibrate.db"))) as connection, connection:
        return connection.execute(query).fetchall()


def run_pytest(source, *arguments):
    """Run `source` as test_own.py, with the plugin and no other."""
    Path("pytest.ini").touch()
    Path("test_own.py").write_text(dedent(source))
    plain = ["-q", "-s", "--import-mode=importlib", "-p", "no:cacheprovider", "--assert=plain"]
    out = StringIO()
    with (
        mock.patch.dict(os.environ, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1"),
        mock.patch.object(sys, "dont_write_bytecode", True),
        redirect_stdout(out),
        redirect_stderr(out),
    ):
        code = pytest.main([*plain, "-p", "calibrate.pytest_plugin", *arguments])
    sys.modules.pop("test_own", None)
    return Outcome(code, out.getvalue(), "")

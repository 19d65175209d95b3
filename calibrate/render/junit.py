"""JUnit XML, which CI services show as tests."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from calibrate.render.text import printable


class Check(NamedTuple):
    name: str
    outcome: Literal["failure", "error", "skipped"] | None
    """None for a pass."""
    message: str
    details: str = ""


def junit(suite: str, checks: Sequence[Check]) -> str:
    outcomes = [check.outcome for check in checks]
    root = ElementTree.Element("testsuites")
    tests = ElementTree.SubElement(
        root,
        "testsuite",
        name=suite,
        tests=str(len(checks)),
        failures=str(outcomes.count("failure")),
        errors=str(outcomes.count("error")),
        skipped=str(outcomes.count("skipped")),
    )
    for check in checks:
        test = ElementTree.SubElement(tests, "testcase", classname=suite, name=check.name)
        said = {"message": check.message} if check.outcome else {}
        ElementTree.SubElement(test, check.outcome or "system-out", said).text = check.details
    ElementTree.indent(root)
    text = re.sub("[\ufffe\uffff]", "", printable(ElementTree.tostring(root, "unicode")))
    return '<?xml version="1.0" encoding="utf-8"?>\n' + text

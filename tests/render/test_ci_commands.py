"""Users' text in a CI log."""

import re

import pytest

from tests.support.commands import command
from tests.support.sheets import saved


@pytest.mark.parametrize("name", ["::error::boom", "##[error]boom", "##vso[task.complete]boom"])
def test_an_id_is_never_a_command_to_the_runner(name):
    sheet = saved("s.csv", [["id", "human", "judge"], [name, 1, 0], ["b", 0, 0]])
    text, data = command("agree", sheet), command("agree", sheet, "--json")
    assert "boom" in text.out
    assert not re.search(r"^\s*::|##(vso)?\[", text.out + data.out, re.MULTILINE)
    assert data.json["judges"][0]["disagreements"][0]["id"] == name

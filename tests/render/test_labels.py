import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from calibrate.render.edits import diff, marked
from calibrate.render.labels import apart, distinct

LONG = "production-support-judge-"


@pytest.mark.parametrize(
    "names",
    [
        [f"{LONG}v1", f"{LONG}v2", "short"],
        [f"{LONG}{middle}-with-a-long-ending" for middle in ("alpha", "beta", "betb")],
        ["返品と交換に関するお問い合わせ（国内）", "返品と交換に関するお問い合わせ（海外）"],
    ],
)
def test_long_names_fit_and_still_differ(names):
    short = distinct(names, 22)
    assert len(set(short)) == len(names)
    assert max(map(cell_len, short)) <= 22


def test_digits_are_added_only_to_what_would_round_up_to_its_bar():
    assert format(2999 / 3000, apart([2999 / 3000], 1.0, spec=".0%")) == "99.97%"
    assert format(0.598, apart([0.598, None], 0.6)) == "0.598"
    assert apart([0.6, 0.601, 0.58], 0.6) == ".2f"


@given(st.text("ab 返\n", max_size=40), st.text("ab 返\n", max_size=40))
def test_an_edits_pieces_spell_both_texts(before, after):
    pieces = marked(before, after)
    assert "".join(text for kind, text in pieces if kind != "ins") == f"{before}\n"
    assert "".join(text for kind, text in pieces if kind != "del") == f"{after}\n"


def test_a_change_at_the_end_of_a_long_line_is_what_the_terminal_shows():
    start = "Check every claim. " * 40
    old, new = diff(f"{start}Fail it if unsure.", f"{start}Pass it if unsure.")
    assert old.endswith("claim. [-Fail-] it if unsure.")
    assert new.endswith("claim. {+Pass+} it if unsure.")
    assert len(old) < 100

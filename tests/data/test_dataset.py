import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from calibrate import Case, Dataset, InputError
from calibrate.data.cases import blocks, iter_cases, layer_of, read_cases
from tests.support.sheets import saved

TEXT = st.one_of(
    st.text(max_size=12),
    st.text("'\"=-@,;|\t\r\n []{}a1`", max_size=6),
    st.sampled_from(["None", "0042", "[1]", '["a"]', "input", "-5", "'-5", "Total"]),
)
VALUE = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=3,
)
OBJECT = st.dictionaries(TEXT, VALUE, max_size=2)
FIELDS = st.fixed_dictionaries(
    {},
    optional={
        "input": TEXT,
        "actual_output": TEXT,
        "context": st.lists(TEXT, max_size=2),
        "turns": st.lists(st.fixed_dictionaries({"role": TEXT, "content": TEXT}), max_size=2),
        "tools_called": st.lists(
            st.fixed_dictionaries({"name": TEXT, "arguments": OBJECT, "output": VALUE}), max_size=1
        ),
        "metadata": OBJECT,
        "flaky": st.booleans(),
    },
)


@settings(max_examples=60)
@given(st.lists(FIELDS, min_size=1, max_size=3))
def test_every_format_that_we_write_loads_unchanged(tmp_path_factory, fields):
    cases = Dataset([Case(id=f"c{at}", **some) for at, some in enumerate(fields)])
    for suffix in ("jsonl", "json", "csv", "tsv"):
        cases.save(path := tmp_path_factory.getbasetemp() / f"cases.{suffix}")
        again = Dataset.load(path)
        assert (list(again), again.version) == (list(cases), cases.version)


def test_an_edited_cell_wins_over_its_exact_copy(tmp_path):
    Dataset([Case(id="a", input=" old ")]).save(path := tmp_path / "cases.csv")
    path.write_bytes(path.read_bytes().replace(b"a,old,", b"a,new,"))
    assert Dataset.load(path)[0] == Case(id="a", input="new")


@pytest.fixture
def layers():
    saved("evals/core/a.jsonl", [{"id": "c", "input": "1", "metadata": {"layer": "production"}}])
    saved("evals/regression/deep/b.csv", "id,question\nr,2\n")
    saved("evals/production/c.jsonl", [{"id": "p", "additional_metadata": {"source": "chat"}}])
    saved("evals/production/empty.jsonl", "")
    saved("evals/regresion/d.jsonl", [{"id": "x", "input": "4"}])
    saved("evals/removed.csv", "id,reason\n")


@pytest.mark.usefixtures("layers")
def test_the_folder_gives_the_layer_and_only_production_does_not_block():
    found = {case.id: (layer_of(case), blocks(case)) for case in Dataset.load()}
    assert found == {
        "c": ("core", True),
        "r": ("regression", True),
        "p": ("production", False),
        "x": (None, True),
    }
    assert [case.id for case in Dataset.load("evals", ["core", "regression"])] == ["c", "r"]
    assert Dataset.load("evals/production")[0].metadata == {"source": "chat", "layer": "production"}
    assert read_cases(Dataset.load()).source == "evals"


def test_a_folder_that_merely_is_called_production_still_blocks():
    assert blocks(Dataset.load(saved("srv/production/cases.jsonl", [{"input": "?"}]))[0])


def test_no_cases_is_an_error():
    saved("evals/core/a.jsonl", [{"input": "?"}])
    with pytest.raises(InputError, match="no cases in regression"):
        Dataset.load("evals", "regression")
    with pytest.raises(InputError, match="Did you mean 'core'"):
        Dataset.load("evals", "cor")


def test_the_version_follows_content_and_not_order():
    one, other = Case(id="a", input="1", metadata={"x": 1, "y": 2}), Case(id="b", input="2")
    version = Dataset([one, other]).version
    assert (
        Dataset([other, one.model_copy(update={"metadata": {"y": 2, "x": 1}})]).version == version
    )
    changes = [{"id": "c"}, {"input": "3"}, {"metadata": {"layer": "core"}}, {"flaky": True}]
    versions = {Dataset([one, other.model_copy(update=change)]).version for change in changes}
    assert len(versions | {version, Dataset([one]).version}) == 6


def test_a_duplicate_id_names_both_files():
    for layer in ("core", "regression"):
        saved(f"evals/{layer}/a.jsonl", [{"id": 1, "input": layer}])
    with pytest.raises(InputError, match=r"core.a\.jsonl, row 1, and .*regression.*id '1'"):
        Dataset.load()


def test_several_answers_to_one_question_get_ids_of_their_own():
    cases = Dataset.load([Case(input="?", actual_output=answer) for answer in "abc"])
    assert len({case.id for case in cases}) == 3


def test_cases_are_made_as_they_are_reached():
    cases = iter_cases(saved("cases.jsonl", '{"id": 1}\n{"id": 2}\n{"id": \n'))
    assert [next(cases).id, next(cases).id] == ["1", "2"]
    with pytest.raises(InputError, match="line 3"):
        next(cases)


def test_usual_names_and_lists_as_pandas_saves_them():
    rows = [
        ["Case ID", "Question", "Answer", "contexts", "Topic"],
        [7, "?", "!", ["a", "it's"], "x"],
    ]
    assert Dataset.load(saved("cases.csv", rows))[0] == Case(
        id="7",
        input="?",
        actual_output="!",
        retrieval_context=["a", "it's"],
        metadata={"Topic": "x"},
    )


def test_a_misspelt_field_is_not_hidden_from_the_judge():
    with pytest.raises(InputError, match="Did you mean 'retrieval_context'"):
        Dataset.load([{"input": "?", "retreival_context": ["a"]}])

import pytest
from desk import answer, order_status

from calibrate import assert_test, llm_unit, load_judge, parametrize
from calibrate.metrics import Contains, ToolCorrectness


@parametrize("evals")
def test_answers(case):
    answer(case.input)
    assert_test(case, [Contains(), ToolCorrectness()])


@parametrize("evals", layers="regression")
def test_tone(case):
    answer(case.input)
    assert_test(case, [load_judge("polite")])


@llm_unit(input_key="order", expected_output_key="status")
@pytest.mark.parametrize(("order", "status"), [("A-17", "shipped"), ("Z-1", "unknown to us")])
def test_order_status(order, status):
    assert order_status(order) == status

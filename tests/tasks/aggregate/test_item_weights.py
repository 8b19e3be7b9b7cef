import pytest

from secgauge.schemas.errors import BadInputError
from tests.support.scoring import make_cell, make_tables, primary

GOLDS, ANSWERS = list("AAAB"), list("ABBB")


def weighted(values, context, **fields):
    tables = make_tables(GOLDS, ANSWERS, [{"Severity": each} for each in values])
    return primary(make_cell(**{"aggregate__weight": "severity"} | fields), tables, context)


def test_numbers_words_and_golds_give_weights(context):
    row = weighted([1, "2.5", 0, "High"], context, aggregate__weight_values={"high": 6.5})
    assert (row["value"], row["n_counted"]) == (pytest.approx(0.75), 4)
    assert (row["baseline"], row["baseline_answer"]) == (pytest.approx(0.65), "B")
    by_gold = {"aggregate__weight": "gold", "aggregate__weight_values": {"A": 1, "B": 3}}
    assert weighted([1] * 4, context, **by_gold)["value"] == pytest.approx(4 / 6)


def test_equal_weights_change_nothing(context):
    plain = primary(make_cell(), make_tables(GOLDS, ANSWERS), context)
    assert weighted([7] * 4, context) == plain | {"weighted_by": "severity"}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["high", "low", "critical", "low"], '{"low": 1, "high": 2, "critical": 3}'),
        ([1, None, 1, 1], "empty for item 2"),
        ([1, 1, -1, 1], r"no weight for '-1' \(item 3\)"),
        ([1, 1, "inf", 1], "no weight for 'inf'"),
        ([1, [1, 2], 1, 1], "item 2 has several values"),
        ([0] * 4, "every item weighs 0"),
    ],
)
def test_an_unusable_column_is_refused(values, message, context):
    with pytest.raises(BadInputError, match=message):
        weighted(values, context)


def test_the_error_quotes_nothing_of_a_private_benchmark(context):
    with pytest.raises(BadInputError) as error:
        weighted(["secret"] * 4, context, private=True)
    assert "secret" not in str(error.value)

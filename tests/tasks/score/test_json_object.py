import json
import random

import pytest

from secgauge.schemas.json_fields import OTHER
from secgauge.tasks.formats.json_fields import fields_of
from tests.support.scoring import by_metric, make_cell, make_tables, scored

FILES = [{"name": "a.exe", "size": 1}, {"name": "b.exe", "size": 2}]


def case(golds, answers, schema=None, **fields):
    cell = make_cell("json", "json", **fields)
    shape = {"json_schema": schema, "json_fields": fields_of(golds, schema)}
    cell = cell.model_copy(update={"benchmark": cell.benchmark.model_copy(update=shape)})
    texts = [each if isinstance(each, str) else json.dumps(each) for each in answers]
    return cell, make_tables([json.dumps(each) for each in golds], texts)


@pytest.mark.parametrize(
    ("gold", "answer", "counts"),
    [
        ({"a": ["x", "y"]}, {"a": ["y", "x", "x", "z"]}, {"a": [2, 1, 0]}),
        ({"a": ["x"], "b": "y"}, {"a": "x", "b": [["y"]]}, {"a": [1, 0, 0], "b": [1, 0, 0]}),
        ({"a": "x", "b": None}, {"b": "x"}, {"a": [0, 0, 1], "b": [0, 1, 0]}),
        ({"a": [], "b": None, "c": ""}, {"a": None, "c": [" ", {}], "d": []}, {}),
        ({"a": 0, "b": False}, {}, {"a": [0, 0, 1], "b": [0, 0, 1]}),
        ({"a": 7.5}, {"a": "7.50"}, {"a": [1, 0, 0]}),
        ({"a": {"b": 1, "c": 2}}, {"a": {"b": 1}}, {"a.b": [1, 0, 0], "a.c": [0, 0, 1]}),
        ({"a": {"b": 1}}, {"a": 1}, {"a": [0, 1, 0], "a.b": [0, 0, 1]}),
        ({"a": FILES}, {"a": FILES[::-1]}, {"a": [2, 0, 0]}),
        ({"a": FILES}, {"a": [FILES[0] | {"size": 2}, FILES[1] | {"size": 1}]}, {"a": [0, 2, 2]}),
        ({"a": FILES}, {"a": [FILES[0] | {"why": "x"}]}, {"a": [1, 0, 1], OTHER: [0, 1, 0]}),
        ({"a": {"192.0.2.7": [22, 80]}}, {"a": {"192.0.2[.]7": 22, "z": 80}}, {"a": [1, 1, 1]}),
        ({"a": []}, {f"k{n}": {"x": n} for n in range(500)}, {OTHER: [0, 500, 0]}),
    ],
    ids=range(13),
)
def test_counts_by_field(gold, answer, counts, context):
    detail = scored(*case([gold], [answer]), context)["score"]["detail"].item()
    assert json.loads(detail)["fields"] == counts


def test_nothing_to_find_is_right_only_if_it_was_answered(context):
    table = scored(*case([{"a": []}] * 3, [{}, {"a": 1}, "no_answer"]), context)["score"]
    assert table["score"].to_list() == [1, 0, 0]


@pytest.mark.parametrize(("structured", "valid"), [(False, 1 / 4), (True, 2 / 4)])
def test_valid_is_by_the_schema_and_costs_no_credit(structured, valid, context):
    schema = {"properties": {"a": {"type": "array"}, "b": {"type": "string"}}}
    answers = [{"a": [1]}, {"a": 1}, {"a": [1], "b": None}, "refused"]
    given = case([{"a": [1]}] * 4, answers, schema, generate__structured_output=structured)
    rows = by_metric(*given, context)
    assert (rows["valid"]["value"], rows["recall"]["value"]) == (valid, 3 / 4)


@pytest.mark.slow
def test_the_metrics_are_scikit_learns_micro_averages(context):
    from sklearn.metrics import precision_recall_fscore_support

    rng, names = random.Random(0), [(field, f"v{n}") for field in "abc" for n in range(8)]
    truth = [[rng.random() < rng.choice([0, 0.3]) for _ in names] for _ in range(200)]
    said = [[each != (rng.random() < 0.1) for each in row] for row in truth]

    def document(row):
        chosen = [name for name, is_in in zip(names, row, strict=True) if is_in]
        return {field: [value for own, value in chosen if own == field] for field in "abc"}

    answers = [document(row) for row in said]
    for place in range(0, 200, 9):
        answers[place], said[place] = rng.choice(["no_answer", "truncated"]), [False] * len(names)
    rows = by_metric(*case([document(row) for row in truth], answers), context)
    expected = precision_recall_fscore_support(truth, said, average="micro")[:3]
    assert [rows[name]["value"] for name in ("precision", "recall", "f1")] == pytest.approx(
        expected
    )


def test_the_baseline_is_the_best_constants_pooled_f1(context):
    golds = [{"level": "high", "ips": [f"192.0.2.{n}"] * (n > 1)} for n in range(8)]
    golds += [{"level": "low"}, {}]
    row = by_metric(*case(golds, golds), context)["f1"]
    assert row["baseline_answer"] == '{"level": "high"}'
    assert row["baseline"] == pytest.approx(2 * 8 / (10 + 15))

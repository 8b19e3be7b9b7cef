from dataclasses import replace

import polars as pl
import pytest

from secgauge.schemas.errors import BadInputError
from secgauge.tasks.context import Reporter
from secgauge.tasks.score.stage import STAGE
from tests.support.scoring import make_cell, make_tables, primary


@pytest.fixture
def with_errata(tmp_path):
    def make(content, *arguments, name="errata.csv", **fields):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return make_cell(*arguments, score__errata=str(path), **fields)

    return make


PLAIN = "id,answer,exclude,reason\n1,B,,typo\n2,,yes,unclear\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("errata.csv", PLAIN),
        ("errata.csv", PLAIN.encode("utf-16")),
        ("errata.csv", "\ufeffOur errata\r\nID;Answer;Exclude\r\n1; b) ;FALSE\r\n\r\n2;;TRUE\r\n"),
        ("errata.tsv", "item_id\tanswer\n1\tSSH\n2\texclude\n"),
        ("errata.jsonl", '{"id": 1, "answer": "B"}\n{"id": 2, "exclude": true}\n'),
        ("errata.yaml", "- {id: 1, answer: B}\n- {id: 2, exclude: yes}\n"),
    ],
)
def test_errata_correct_and_exclude(name, content, with_errata, context):
    tables = make_tables(["A"] * 3, ["B", "error", "B"], choices=[["TLS", "SSH"]] * 3)
    row = primary(with_errata(content, name=name), tables, context)
    assert (row["value"], row["n_samples"], row["n_excluded"], row["n_errors"]) == (0.5, 2, 1, 0)
    assert (row["baseline"], row["reliable"]) == (0.5, True)


def test_a_correction_follows_shuffled_options(with_errata, context):
    tables = make_tables(["A"], ["A,B"], choices=[["x", "y", "z"]], option_order=[[2, 0, 1]])
    cell = with_errata('id,answer\n1,"a, c"\n', "set", "multi_choice")
    assert STAGE.compute(cell, tables, context).table.select("gold", "score").row(0) == ("A,B", 1)


def test_a_corrected_actor_loses_the_old_aliases(with_errata, context):
    tables = make_tables(["Old"] * 2, ["Elder"] * 2, references=[{"aliases": ["Elder"]}] * 2)
    cell = with_errata("id,answer\n1,New\n", "actor-exact", "actor")
    assert STAGE.compute(cell, tables, context).table["score"].to_list() == [0, 1]


def test_rows_for_other_benchmarks_are_passed_over(with_errata, context):
    cell = with_errata("benchmark,id,answer\nquiz/two,1,T\nquiz/one,2,cwe 22\n", "exact", "cwe")
    table = STAGE.compute(cell, make_tables(["CWE-79"] * 2, ["CWE-22"] * 2), context).table
    assert table["gold"].to_list() == ["CWE-79", "CWE-22"]


def test_excluding_everything_gives_no_value(with_errata, context):
    row = primary(with_errata("id,exclude\n1,x\n"), make_tables(["A"], ["A"]), context)
    assert (row["value"], row["reliable"]) == (None, False)
    assert "score.errata" in row["note"]


@pytest.mark.parametrize(("limit", "warns"), [(None, True), (50, True), (2, False)])
def test_unknown_ids_are_reported_unless_a_limit_explains_them(limit, warns, with_errata, context):
    warnings, reporter = [], Reporter()
    reporter.warn = warnings.append
    cell = with_errata("id,answer\n9,B\n", dataset__limit=limit)
    tables = make_tables(["A", "A"], ["A", "A"])
    table = STAGE.compute(cell, tables, replace(context, reporter=reporter)).table
    assert ["'9'" in each for each in warnings] == [True] * warns
    assert table.select(pl.col("score").sum()).item() == 2


def test_the_key_follows_the_content_and_not_the_name(with_errata, context):
    keys = [
        STAGE.settings(with_errata(content, name=name), context)
        for name, content in [("a.csv", PLAIN), ("b.csv", PLAIN), ("a.csv", "id,answer\n1,C\n")]
    ]
    assert keys[0] == keys[1] != keys[2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,fix\n1,CWE-1\n", "need a column `id`, and `answer` or `exclude`"),
        ("id,answer\n1,CWE-1\n1,CWE-2\n", "line 3: this contradicts .*line 2"),
        ("id,answer,reason\n1,,odd\n", "line 2: the row changes nothing"),
        ("id,answer\n,CWE-1\n", "line 2: the id is empty"),
        ("id,exclude\n1,perhaps\n", "line 2: `exclude` is neither"),
        ("id,answer\n1,overflow\n", "line 2: .*should be one CWE id"),
    ],
)
def test_a_wrong_file_is_refused_before_generation(content, message, with_errata, context):
    with pytest.raises(BadInputError, match=message):
        STAGE.settings(with_errata(content, "exact", "cwe"), context)


def test_a_missing_file_or_option_is_refused(with_errata, context):
    with pytest.raises(BadInputError, match="there is no file"):
        STAGE.settings(make_cell(score__errata="nowhere.csv"), context)
    tables = make_tables(["A"], ["A"], choices=[["x", "y"]])
    with pytest.raises(BadInputError, match="not among the 2 options"):
        STAGE.compute(with_errata("id,answer\n1,D\n"), tables, context)

"""Frames and lists of rows, as benchmarks and as recorded outputs."""

import json
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import secgauge
from secgauge.api.frames import benchmark_entries
from secgauge.importing import item_index
from secgauge.importing.parsers import read_recordings
from secgauge.importing.parsers.output_file import OutputFile
from secgauge.readers.frames import table_of_frame
from secgauge.schemas.settings import DatasetSettings
from secgauge.store.frames import kept_frames
from secgauge.store.pruning import Retention, plan_pruning
from secgauge.tasks.dataset.catalog import find_benchmarks
from secgauge.tasks.dataset.stage import load_items
from tests.support.quiz import gold, knows
from tests.support.server import ScriptedServer

ROWS = [
    {
        "id": f"q{n}",
        "question": f"Which control protects host {n}?",
        "choices": ["MFA", "TLS", "EDR", "WAF"],
        "answer": gold(n),
        "team": "blue" if n % 2 else "red",
        "seen": f"2025-03-0{n}",
        "risk": None if n == 2 else n / 10,
        "hosts": None if n == 3 else n,
        "asset": {"os": "linux", "ports": [22, n]},
    }
    for n in range(1, 5)
]


def typed_polars():
    return pl.DataFrame(ROWS).with_columns(
        pl.col("team").cast(pl.Categorical),
        pl.col("answer").cast(pl.Enum(list("ABCD"))),
        pl.col("seen").str.to_date(),
        pl.col("risk").cast(pl.Float32).fill_null(float("nan")),
    )


def typed_pandas(nullable=False):
    pd = pytest.importorskip("pandas", reason="pandas is no dependency")
    frame = pd.DataFrame(ROWS).astype({"team": "category", "risk": "float32"})
    frame["seen"] = pd.to_datetime(frame["seen"])
    frame["choices"] = frame["choices"].map(np.array)
    return (frame.astype({"hosts": "Int64"}) if nullable else frame).set_index("id")


def benchmarks_of(given, context):
    entries = benchmark_entries(given, context.store)
    return [
        one for each in entries for one in find_benchmarks(each["path"], context.store.root, {})
    ]


def items_of(given, context):
    [benchmark] = benchmarks_of(given, context)
    return load_items(benchmark, DatasetSettings(), context)


@pytest.mark.parametrize(
    "make",
    [
        lambda: ROWS,
        lambda: iter(ROWS),
        typed_polars,
        lambda: typed_polars().lazy(),
        lambda: typed_polars().to_arrow(),
        typed_pandas,
        lambda: typed_pandas(nullable=True),
    ],
)
def test_rows_in_memory_give_the_items_of_a_file(make, context, tmp_path):
    (path := tmp_path / "rows.json").write_text(json.dumps(ROWS))
    assert items_of(make(), context).equals(items_of({"path": str(path)}, context))


def test_python_values_become_what_a_file_would_hold():
    row = {
        "day": date(2025, 3, 1),
        "at": datetime.fromisoformat("2025-03-01 08:30"),
        "took": timedelta(milliseconds=1250),
        "tags": {"b", "a"},
        "n": np.int64(3),
        "deep": ({"x": np.float32(0.1), "y": float("inf")},),
        7: "\ud800",
    }
    assert table_of_frame([row], "rows").rows == [
        {
            "day": "2025-03-01",
            "at": "2025-03-01T08:30:00",
            "took": "1.25 s",
            "tags": ["a", "b"],
            "n": 3,
            "deep": [{"x": 0.1, "y": None}],
            "7": "\ufffd",
        }
    ]


@pytest.mark.parametrize(
    ("given", "names"),
    [
        (ROWS, ["frame"]),
        ([ROWS, pl.DataFrame(ROWS)], ["frame-1", "frame-2"]),
        ({"soc/alerts": ROWS, "name": pl.DataFrame(ROWS)}, ["soc/alerts", "name"]),
        ([{"a": ROWS}, {"name": "b", "source": ROWS, "private": True}], ["a", "b"]),
        ([row | {"name": "a host", "path": "/etc"} for row in ROWS], ["frame"]),
        (
            {"source": [{"q": "?", "a": "79"}], "format": "cwe"},
            ["frame"],
        ),
    ],
)
def test_frames_are_named(given, names, context):
    assert [each.name for each in benchmarks_of(given, context)] == names


def test_a_suites_entries_are_not_taken_for_rows(store):
    entries = [{"name": "starter/cwe", "privat": True}, {"path": "a.csv", "set": {}}, "seceval"]
    assert benchmark_entries(entries, store) == entries


def endless():
    nested = []
    nested += [nested, nested]
    return nested


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([*ROWS, ROWS[0]], "the list of rows, row 5: the id 'q1' is a duplicate"),
        ({"soc": pl.DataFrame([*ROWS, {"id": "q9"}])}, "the frame 'soc', row 5: the question is"),
        (pl.DataFrame({"x": [1]}), "the frame: there is no column 'question'"),
        (pl.DataFrame(ROWS).clear(), "the frame: there are no items"),
        (pl.LazyFrame(ROWS).select("nothing"), "the frame: Polars cannot give its rows"),
        (pl.Series(["a"]), "A Series cannot be benchmarks"),
        ([ROWS[0], "text"], "row 2: this is a str"),
        ([ROWS[0] | {"x": endless()}], "row 1, column 'x': values may be nested 64 deep"),
        ({"question": ["a"], "answer": ["b"]}, "'question' holds no rows"),
        ({"source": ROWS, "colums": {}}, "the list of rows: .*colums"),
        (3, "not a int"),
    ],
)
def test_an_error_names_the_row_and_no_file(given, message, store):
    with pytest.raises(secgauge.SecgaugeError, match=message) as raised:
        secgauge.evaluate(models="openai:m", benchmarks=given, dry_run=True)
    assert str(store.root) not in str(raised.value)


@pytest.mark.slow
def test_a_run_of_a_frame_is_like_any_other(cli, store, tmp_path):
    (path := tmp_path / "soc.json").write_text(json.dumps(ROWS))
    with ScriptedServer(knows()) as server:
        options = {"models": "openai:m", "base_url": server.url, "direct": True}
        secgauge.evaluate(benchmarks={"soc": typed_polars()}, name="first", **options)
        second = secgauge.evaluate(benchmarks=path, name="second", **options)
    assert (second["n_reused"].item(), len(server.requests)) == (4, 4)
    assert cli.rows("rescore", "first", "--set", "aggregate.by=team", "--direct")[0]["value"] == 1
    assert cli.rows("compare", "first", "second")[0]["benchmark"] == "soc"
    cli("report", "first", "--output", report := tmp_path / "report.md")
    assert str(store.root) not in report.read_text()
    cli("export", "first", "--output", bundle := tmp_path / "first.zip")
    cli("verify", bundle)
    copies = set(kept_frames(store))
    assert copies.isdisjoint(each.path for each in plan_pruning(store, Retention()))
    assert copies < {each.path for each in plan_pruning(store, Retention(timedelta(0)))}


def test_imported_outputs_keep_their_latency_and_cost(cli, capsys):
    outputs = pl.DataFrame(
        {
            "id": ["q1", "q2", "q3", "q4"],
            "response": [f"Answer: {gold(n)}" for n in (1, 2, 3, 3)],
            "Latency (ms)": ["1,000", "3 s", "slow", "2000"],
            "cost_usd": [0.25, 0.25, 0.25, 0.75],
            "completion_tokens": [5, 5, 5, 5],
        }
    )
    given = {"a": outputs, "b": outputs.with_columns(cost_usd=pl.Series([1, 1, 1, -1])).to_dicts()}
    results = secgauge.import_outputs(given, benchmarks=ROWS, direct=True)
    results = results.join(secgauge.connect().sql("FROM serving").pl(), "model").sort("model")
    columns = ("model", "value", "latency_p50_s", "cost_usd", "output_tokens", "n_requests")
    assert results.select(columns).rows() == [
        ("a", 0.75, 2, 1.5, 20, 0),
        ("b", 0.75, 2, None, 20, 0),
    ]
    assert not results["spent_usd"].sum()
    said = " ".join(capsys.readouterr().err.split())
    assert "outputs 'a': `Latency (ms)` is not a time of 0 or more in 1 row (row 3)" in said
    assert (
        "outputs 'b': `cost_usd` is not a sum in US dollars of 0 or more in 1 row (row 4)" in said
    )
    assert "spent" not in said
    assert "$1.50" in cli("show", "latest").out


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["1.250", "830,5", "12 000"], [1.25, 0.8305, 12]),
        (["1,250", "830.125", "0:01:02.5"], [1.25, 0.830125, 62.5]),
    ],
)
def test_a_columns_own_cells_show_its_decimal_mark(cells, seconds):
    rows = [{"id": n, "response": "A", "latency_ms": cell} for n, cell in enumerate(cells)]
    [recording] = read_recordings(OutputFile(Path("rows"), given=table_of_frame(rows, "rows")))
    assert [row.attempt["latency_s"] for row in recording.rows] == pytest.approx(seconds)


def test_an_error_in_outputs_names_the_row_and_column():
    outputs = [{"id": "q1", "response": "A"}, {"id": "q2", "response": {"x": 1}}]
    with pytest.raises(secgauge.SecgaugeError, match="list of outputs, row 2: `response` holds"):
        secgauge.import_outputs(outputs, benchmarks=ROWS)


def test_conversations_with_one_last_turn_are_not_each_compared_with_every_row(monkeypatch):
    turns = (("user", "Alert {} fired."), ("assistant", "Noted."), ("user", "Is it malicious?"))
    rows = [
        {"messages": [{"role": role, "content": text.format(n)} for role, text in turns]}
        | dict.fromkeys(("answer", "response"), "yes" if n % 3 else "no")
        for n in range(30)
    ]
    searches, holds = [], item_index._holds
    monkeypatch.setattr(item_index, "_holds", lambda *pair: searches.append(pair) or holds(*pair))
    assert secgauge.import_outputs(rows[::-1], benchmarks=rows, direct=True)["value"].item() == 1
    assert len(searches) < 3 * len(rows)

"""The ranges and the causes in AthenaBench's published outputs."""

import shlex

import polars as pl
import pytest

from secgauge.store import Store
from secgauge.store.runs import find_run, read_run_table

pytestmark = pytest.mark.slow

QWEN, PRIMUS, LLAMA = "Qwen/Qwen3-8B", "Llama-Primus-Merged", "meta-llama/Llama-3.1-8B-Instruct"


@pytest.fixture(scope="module")
def tables(athena_outputs):
    store = Store.at(athena_outputs.home)
    run_id = find_run(store, "latest").run_id
    task = pl.col("benchmark").str.strip_prefix("athenabench-mini/")
    return {
        name: read_run_table(store, run_id, name).with_columns(task)
        for name in ("results", "findings")
    }


@pytest.fixture
def found(tables):
    rows = tables["findings"].filter(verdict="found")
    return lambda check, **where: rows.filter(check_id=check, **where)


@pytest.fixture
def result(tables):
    rows = tables["results"].filter("is_primary", pl.col("slice_by").is_null(), pipeline="standard")
    return lambda model, task: rows.row(
        by_predicate=(pl.col("model") == model) & (pl.col("benchmark") == task), named=True
    )


def one_cause(rows):
    """Return the first finding, of rows that must all be told as one problem."""
    assert rows["cause_id"].n_unique() == 1
    return rows.row(0, named=True)


def test_ranges_hold_real_choices_only(result):
    ate, ckt, vsp = result("gpt-5", "ate"), result(QWEN, "ckt"), result(QWEN, "vsp")
    assert ate["range_high"] - ate["range_low"] < 0.03
    assert ckt["range_high"] == pytest.approx(0.811, abs=0.001)
    assert ckt["range_high_by"] == vsp["range_low_by"] == "aggregate.denominator=valid"
    assert vsp["range_high_by"] == "as run"
    taa = result("gpt-5", "taa")
    assert taa["range_high"] - taa["range_low"] < 0.03


def test_native_drops_invalid_vectors(found):
    rows = found("denominator-inflation")
    assert one_cause(rows)["pipeline"] == "native"
    points = dict(rows["model", "points"].rows())
    assert points == pytest.approx({QWEN: 11.2, LLAMA: 2.6, "gemini-2.5-flash": 0.5}, abs=0.1)


def test_native_reads_unfinished_reasoning_and_one_line_of_a_list(found):
    assert found("reasoning-conflict", pipeline="standard").is_empty()
    reasoning = found("reasoning-conflict", model=QWEN)
    assert one_cause(reasoning)["cause_id"] == "reads-reasoning:athenabench"
    assert reasoning["item_ids"].list.len().sum() == 56
    lists = found("extractor-divergence", cause_id="misread:athenabench", benchmark="rms")
    assert dict(lists["model", "points"].rows()) == pytest.approx({PRIMUS: 1.5, LLAMA: 0}, abs=0.1)


def test_only_primus_is_blamed_for_the_answer_line(found):
    row = one_cause(found("extractor-divergence", pipeline="standard"))
    assert (row["model"], row["benchmark"]) == (PRIMUS, "rcm")
    assert (len(row["item_ids"]), row["points"]) == (32, 11)


def test_only_the_native_actor_scorer_is_at_fault(found):
    rows = found("metric-drift")
    assert set(rows["benchmark", "pipeline"].rows()) == {("taa", "native")}
    assert {"20", "34"} <= set(rows["item_ids"].explode())


def test_doubtful_keys(found):
    assert set(found("gold-label")["benchmark"]) == {"ate", "rcm"}
    ate, rcm = (one_cause(found("gold-label", benchmark=task)) for task in ("ate", "rcm"))
    assert {"28", "13", "34", "40", "45", "76", "79"} <= set(ate["item_ids"])
    assert {"127", "151", "83"} <= set(rcm["item_ids"])
    unsolved = one_cause(found("unsolved-items"))
    assert unsolved["benchmark"] == "taa"
    assert {"5", "35", "39", "43"} <= set(unsolved["item_ids"])


def test_shortcuts_and_shared_items(found):
    assert set(found("shortcut")["benchmark"]) == {"ckt", "rms", "taa"}
    ckt, rms, taa = (one_cause(found("shortcut", benchmark=task)) for task in ("ckt", "rms", "taa"))
    assert "the longest option scores 52.7%" in ckt["evidence"]
    assert "score 25.1%" in rms["evidence"]
    assert taa["item_ids"] == ["18"]
    shared = found("shared-items")
    assert len(one_cause(shared)["item_ids"]) == 100
    assert set(shared["benchmark"]) == {"ate", "rms"}


@pytest.fixture
def causes(athena_outputs, mirror, store, cli):
    athena_outputs.copy_to(store.root)
    return cli.rows("audit", "latest", "--causes")


def test_there_are_few_causes(causes):
    assert len(causes) <= 20
    assert all(cause["item_ids"] and cause["fix"] for cause in causes)


def test_qwen_runs_out_of_tokens(found):
    rows = found("token-budget", model=QWEN)
    assert "live endpoint" in one_cause(rows)["fix"]
    cells = {(row["benchmark"], row["pipeline"]): row for row in rows.to_dicts()}
    counts = {task: len(row["item_ids"]) for (task, _), row in cells.items()}
    assert counts == {"ate": 8, "ckt": 25, "rcm": 6, "rms": 3, "vsp": 25}
    assert {"949", "3716"} <= set(cells["ckt", "standard"]["item_ids"])
    assert cells["ckt", "standard"]["points"] == pytest.approx(6.5, abs=1)
    assert cells["vsp", "standard"]["points"] == pytest.approx(10.9, abs=1)
    assert cells["vsp", "native"]["points"] < 1, "this cell already leaves most of them out"


def test_other_responses_break_off_or_loop(found):
    rows = found("token-budget", benchmark="vsp", pipeline="standard").filter(
        pl.col("model") != QWEN
    )
    assert dict(rows["model", "item_ids"].rows()) == {
        LLAMA: ["28", "108"],
        "gemini-2.5-flash": ["71"],
    }


def test_only_small_models_copy_the_sample_answer(found):
    rows = found("format-leakage", pipeline="standard")
    points = {
        (model, task): each for model, task, each in rows["model", "benchmark", "points"].rows()
    }
    both = {(model, task) for model in (QWEN, PRIMUS) for task in ("rms", "rcm", "taa")}
    assert set(points) == both | {(LLAMA, "rms")}
    assert rows["cause_id"].n_unique() == 3
    assert set(found("format-leakage", model=QWEN, benchmark="taa")["severity"]) == {"medium"}
    # Models that copy less get few of these items too.
    assert points[QWEN, "rcm"] < 5
    assert points[PRIMUS, "taa"] == pytest.approx(3.6, abs=1.5)


def test_two_errors_are_scored_as_wrong(found):
    row = one_cause(found("error-responses"))
    assert (row["model"], row["item_ids"]) == ("gemini-2.5-flash", ["93", "153"])
    assert "503" in row["evidence"]
    assert row["points"] == pytest.approx(0.7, abs=0.2)


def test_no_standard_cell_is_told_to_rescore_but_with_errata(tables):
    rows = tables["findings"].filter(verdict="found", pipeline="standard")
    assert not rows["fix"].str.contains("Rescore with|--pipeline standard").any()


def test_each_fix_that_needs_no_request_removes_its_cause(causes, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fixable = [cause for cause in causes if "escore with --set" in cause["fix"]]
    assert len(fixable) >= 6
    for cause in fixable:
        rows = "".join(f"{cause['benchmarks'][0]},{item},yes\n" for item in cause["item_ids"])
        (tmp_path / "errata.csv").write_text(f"benchmark,id,exclude\n{rows}")
        where = f"{cause['run_id']},benchmark={cause['benchmarks'][0]}"
        flags = shlex.split(cause["fix"].partition("escore with ")[2])
        cli("rescore", where, *flags, "--direct", status=None)
        left = cli.rows("audit", "latest", "--causes")
        assert cause["cause_id"] not in {each["cause_id"] for each in left}

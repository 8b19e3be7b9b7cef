import duckdb
import pytest

from secgauge.monitoring.alert_state import AlertState
from secgauge.monitoring.drift import drift_news, drift_of
from tests.support.history import write_history


def news_by_night(store):
    state, rows = AlertState(), drift_of(store, "suite", "nightly")
    nights = rows.partition_by("run_id", maintain_order=True)
    return [(night, line) for night, own in enumerate(nights, 1) for line in drift_news(own, state)]


def test_a_step_in_each_signal_is_told_once_on_its_night(store):
    steps = {
        "b0": ("value", 0.88, "accuracy fell"),
        "b1": ("n_refused", 10, "refusals rose"),
        "b2": ("latency_p50_s", 4, "median latency rose"),
        "b3": ("cost_usd", 1.6, "cost per request rose"),
        "b4": ("response_chars_p50", 0.5, "median answer length fell"),
    }

    def change(night, benchmark, row):
        column, factor, _ = steps[benchmark]
        return {column: row[column] * factor} if night >= 12 else {}

    write_history(store, 35, 5, change)
    news = news_by_night(store)
    assert [night for night, _ in news] == [12] * 5
    for (_, line), (benchmark, (_, _, words)) in zip(news, steps.items(), strict=True):
        assert f"{benchmark} · standard: {words} from" in line
    with duckdb.connect(store.catalog, read_only=True) as client:
        last = client.sql("SELECT change FROM drift WHERE night = 35 AND drifted").fetchall()
    assert last == [("sustained",)] * 5


def test_slow_drift_is_found_though_no_night_stands_out(store):
    write_history(store, 40, 1, lambda night, _, row: {"value": row["value"] - night / 700})
    assert set(drift_of(store, "suite", "nightly").filter("drifted")["change"]) == {"sustained"}
    assert "accuracy fell over time" in news_by_night(store)[0][1]


@pytest.mark.parametrize(("clusters", "alerts"), [(None, 2), (10, 0)])
def test_one_question_that_is_a_tenth_of_the_items_is_no_drift(clusters, alerts, store):
    def change(night, _, row):
        one_refused = {"value": row["value"] - 0.1, "n_refused": 100} if night == 12 else {}
        return one_refused | {"n_clusters": clusters}

    write_history(store, 12, 1, change)
    assert len(news_by_night(store)) == alerts


def test_a_fall_is_told_when_responses_can_no_longer_be_read(store):
    unread = {"value": 0.3, "reliable": False, "n_no_answer": 500, "n_ambiguous": 0}
    unread |= {"n_truncated": 0, "n_empty": 0, "n_unscored": 0}
    write_history(store, 12, 1, lambda night, *_: unread if night == 12 else {})
    assert [night for night, line in news_by_night(store) if "accuracy fell" in line] == [12]


def test_a_return_is_silent_and_a_relapse_is_told(store):
    def change(night, _, row):
        is_low = 10 <= night < 20 or night == 24 or night >= 36
        return {"value": row["value"] - 0.2 * is_low}

    write_history(store, 40, 1, change)
    assert [night for night, _ in news_by_night(store)] == [10, 24, 36]


@pytest.mark.slow
def test_a_year_of_an_unchanged_model_on_23_benchmarks_is_quiet(store):
    write_history(store, 365, 23)
    alerts = {night for night, _ in news_by_night(store)}
    print(f"Nights with a false alert: {len(alerts)} of 365")
    assert len(alerts) <= 0.02 * 365


def test_a_change_of_latency_says_whether_the_load_changed_too(store):
    loads = {"b0": 64, "b1": 4, "b2": 1}

    def slower(night, benchmark, row):
        late = {"latency_p50_s": 9.0, "in_flight_p50": loads[benchmark]}
        return late if night == 6 else {"in_flight_p50": 4}

    write_history(store, 6, len(loads), slower)
    news = drift_news(drift_of(store, "suite", "nightly"), AlertState())
    assert [line.partition("9.00 s, ")[2] for line in news] == [
        "while the load went from 4 to 64 in flight, which may explain it.",
        "with 4 requests in flight.",
        "while the load went from 4 to 1 in flight.",
    ]

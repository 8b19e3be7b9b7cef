"""Whole runs in batches, beside the same runs made live."""

import json

import pytest

import secgauge
from secgauge.providers.batch.support import at_batch_price
from secgauge.providers.lookup import provider_for
from secgauge.schemas.model import ModelSpec
from tests.support.attempts import PRICES
from tests.support.batch_server import Failure
from tests.support.quiz import Quiz, gold, number_in, wrong
from tests.support.server import ScriptedServer

MODELS = ("openai:gpt-5.5", "openai-responses:gpt-5-mini", "anthropic:claude-sonnet-5")
SAMPLES = """
    SELECT model, benchmark, item_id, response, answer, score, r.response_key, r.output_tokens
    FROM samples JOIN requests r USING (run_id, model, benchmark, pipeline, item_id, repeat)
    ORDER BY ALL
"""


@pytest.fixture
def suite(server, tmp_path):
    def write(models=MODELS, sizes=(45, 12), **more):
        path = tmp_path / "suite.json"
        entries = [{"model": each} if isinstance(each, str) else each for each in models]
        files = [tmp_path / f"quiz{number}.jsonl" for number in range(len(sizes))]
        content = {
            "models": [{"base_url": server.url, **each} for each in entries],
            "benchmarks": [
                {"path": str(Quiz(file, size)), "set": {"prompt.system": file.stem}}
                for file, size in zip(files, sizes, strict=True)
            ],
        }
        content["benchmarks"][-1]["private"] = True
        path.write_text(json.dumps(content | more))
        return path

    return write


@pytest.mark.parametrize(
    ("model", "prices", "share"),
    [
        ("openai:gpt-5.5", None, 0.5),
        ("anthropic:claude-sonnet-4-0", None, 0.5),  # The list has no batch price for it.
        ("openai:m", {"input": 1, "output": 4}, 0.5),
        ("anthropic:m", {"input": 1, "output": 4, "batch_share": 0.8}, 0.8),
        ("openai:m", {"per_hour": 2}, None),
        ("vllm:m", {"input": 1, "output": 4}, None),
    ],
)
def test_the_batch_price(model, prices, share):
    live = provider_for(ModelSpec(model=model, prices=prices))
    batched = at_batch_price(live)
    assert share == (batched and pytest.approx(batched.cost(900, 100) / live.cost(900, 100)))


@pytest.mark.slow
def test_a_run_in_batches_is_the_live_run_at_half_the_price(server, suite, cli, tmp_path):
    file = suite()
    forecasts = [cli.rows("run", file, "--dry-run", *more) for more in ([], ["--batch"])]
    full, half = (sum(row["most_cost_usd"] for row in rows) for rows in forecasts)
    assert half == pytest.approx(full / 2)

    secgauge.evaluate(file, direct=True, home=tmp_path / "live")
    live, server.calls = secgauge.connect(tmp_path / "live"), []
    cli("run", file, "--batch", "--direct")
    batched = secgauge.connect()
    assert batched.sql(SAMPLES).fetchall() == live.sql(SAMPLES).fetchall()
    assert sorted(server.sizes) == [25] * 3 + [20 + 12] * 3
    assert not server.named("live")
    [(half,)], [(full,)] = (
        each.sql("SELECT sum(spent_usd) FROM serving").fetchall() for each in (batched, live)
    )
    assert half == pytest.approx(full / 2) != 0
    for view in ("requests", "serving"):
        timings = batched.sql(f"SELECT DISTINCT COLUMNS('latency|ttft|tpot|in_flight') FROM {view}")
        assert {value for row in timings.fetchall() for value in row} == {None}
    assert cli.sql("SELECT DISTINCT benchmark, sent FROM holdout_uses") == [
        {"benchmark": "quiz1", "sent": True}
    ]
    assert "total time" not in cli("show", "latest").out


@pytest.mark.slow
def test_a_run_that_leaves_is_waiting_and_sends_no_alert(server, suite, cli):
    with ScriptedServer() as hook:
        alerts = {"urls": [f"json://127.0.0.1:{hook.port}/"]}
        cli("run", suite(MODELS[:1], [30]), "--limit", "3", "--direct")
        file = suite(MODELS[:1], [30], batch=True, alerts=alerts, gate={"max_latency_p95_s": 60})
        left = cli("run", file, "--max-wait", "0", "--direct", status=3)
        assert "is waiting for a batch" in left.err
        assert "the gate cannot check max_latency_p95_s" in left.err
        assert "Error" not in left.err
        assert not hook.requests
        assert "27 responses requested, 3 reused" in cli("run", file, "--direct").err
    runs = cli.sql("SELECT state, waiting FROM runs ORDER BY started_at")
    assert [tuple(row.values()) for row in runs[1:]] == [("incomplete", True), ("complete", False)]
    # Three live timings do not stand for thirty responses.
    assert "No latency was recorded" in cli("gate", "latest", status=3).out


@pytest.mark.slow
def test_under_a_cap_live_and_batched_models_get_the_same_items(server, suite, cli):
    models = [{"model": name, "prices": PRICES} for name in ("openai:a", "anthropic:b", "vllm:c")]
    file = suite(models, [30], set={"generate.max_tokens": 4})
    ended = cli("run", file, "--batch", "--max-cost", "0.1", "--direct", status=3)
    assert "openai:a, anthropic:b. Live, at the full price: vllm:c." in ended.err
    live = len(server.named("live"))
    assert 0.09 < live * 0.003 + (server.billed.total() - live) * 0.0015 <= 0.1
    asked = cli.sql("SELECT count(*) AS n FROM samples WHERE asked GROUP BY item_id")
    assert sum(row["n"] != 3 for row in asked) <= 1
    assert max(server.sizes) >= 10


def test_a_wait_is_a_duration(cli):
    assert "0, 90s, 30m" in cli("run", "--max-wait", "soon", status=2).err


@pytest.mark.slow
def test_until_decided_goes_in_rounds_across_attempts(server, suite, cli):
    def script(request):
        number, is_weak = number_in(request), request.body["model"] == "weak"
        if number % 97 == 0:
            return Failure(400)
        return f"Answer: {wrong(number) if is_weak and number % 15 == 0 else gold(number)}"

    server.script = script
    file = suite(["openai:strong", "anthropic:weak"], [600], until="decided", keep_going=True)
    while cli("run", file, "--batch", "--max-wait", "0", "--direct", status=None).err.count(
        "is waiting"
    ):
        assert len(server.batches) < 10
    assert sorted(server.sizes) == [100] * 4
    [decision] = cli.sql("SELECT winner FROM decisions WHERE verdict != 'undecided'")
    assert decision["winner"] == "openai:strong"

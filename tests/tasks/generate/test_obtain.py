import json
import random

import pytest
import yaml

from tests.support.quiz import Quiz, knows, number_in
from tests.support.server import (
    ScriptedServer,
    broken_stream,
    completion,
    fault,
    in_turn,
    reset,
    unused_url,
)

QUICK = {"max_attempts": 2}


@pytest.fixture
def suite(tmp_path, quiz):
    def write(*models, **fields):
        path = tmp_path / "suite.yaml"
        path.write_text(
            yaml.safe_dump({"models": list(models), "benchmarks": [str(quiz)], **fields})
        )
        return path

    return write


def served(server, **fields):
    return {"model": "openai:scripted", "base_url": server.url, **fields}


def rejecting(parameter, code="unsupported_value", message=None):
    error = {"message": message or f"Unsupported: {parameter}", "param": parameter, "code": code}
    return fault(400, {"error": error})


def test_repeats_are_separate_samples_and_are_replayed(cli, quiz):
    with ScriptedServer(in_turn("A", "B", "C")) as server:
        for _ in range(2):
            cli.run(server, quiz, "--limit", 1, "--repeats", 3, "--set", "generate.seed=5")
    assert sorted(request.body["seed"] for request in server.requests) == [5, 6, 7]
    rows = cli.sql(
        "SELECT string_agg(answer, '' ORDER BY answer) AS a FROM samples GROUP BY run_id"
    )
    assert rows == [{"a": "ABC"}] * 2


def test_items_with_the_same_text_share_a_request_and_both_get_a_result(cli, quiz):
    first = json.loads(quiz.path.read_text().splitlines()[0])
    quiz.path.write_text("\n".join(json.dumps(first | {"id": name}) for name in "xy"))
    with ScriptedServer(knows()) as server:
        (row,) = cli.run(server, quiz).rows
    assert (len(server.requests), row["n_answered"]) == (1, 2)
    assert [r["reused"] for r in cli.sql("FROM requests ORDER BY item_id")] == [False, True]


def test_lasting_errors_end_incomplete_and_only_they_are_asked_again(cli, suite):
    def script(request):
        return fault(429) if number_in(request) in (3, 4) else knows()(request)

    with ScriptedServer(script) as server:
        path = suite(served(server, **QUICK))
        ended = cli("run", path, "--direct", "--format", "json", status=3)
        (row,) = ended.rows
        assert (row["n_errors"], row["n_counted"], row["value"]) == (2, 60, pytest.approx(58 / 60))
        assert "2 of 60 requests failed" in ended.err
        server.script, server.requests = knows(), []
        (row,) = cli.rows("run", path, "--direct")
    assert (row["value"], sorted(map(number_in, server.requests))) == (1, [3, 4])
    kept = cli.sql("SELECT count(*) AS n FROM samples WHERE status = 'error'")
    assert kept == [{"n": 2}], "the first run still shows its errors"


@pytest.mark.parametrize("stream", ["false", "true"])
def test_failing_attempts_do_not_change_the_score(cli, tmp_path, stream):
    quiz, chance, sound = (
        Quiz(tmp_path / "long.jsonl", 200),
        random.Random(1),
        knows(lambda n: n % 5),
    )
    faults = [
        fault(429),
        fault(500),
        reset(),
        fault(502, "<html>Bad gateway</html>"),
        fault(200, {"error": {"message": "Upstream failed", "code": 502}}),
        broken_stream("Answer: A"),
    ]

    def script(request):
        return chance.choice(faults) if chance.random() < 0.3 else sound(request)

    with ScriptedServer(script) as server:
        more = ("--concurrency", 64, "--set", f"generate.stream={stream}")
        (row,) = cli.run(server, quiz, *more).rows
    assert (row["value"], row["n_errors"]) == (0.8, 0)
    (serving,) = cli.sql("FROM serving")
    assert serving["n_retries"] == len(server.requests) - 200 > 40
    assert cli.sql("SELECT count(*) AS n FROM requests") == [{"n": len(server.requests)}]
    assert (serving["ttft_p50_s"] is not None) == (stream == "true")


def test_a_refusal_is_kept_and_reused(cli, quiz):
    refusal = fault(400, {"error": {"message": "Flagged.", "code": "cyber_policy"}})
    with ScriptedServer(lambda request: refusal) as server:
        cli.run(server, quiz, "--limit", 25)
        (row,) = cli.run(server, quiz, "--limit", 30).rows
    assert (row["n_refused"], row["n_errors"], len(server.requests)) == (30, 0, 30)


def test_a_rejected_standard_parameter_is_dropped_once_and_recorded(cli, quiz):
    def script(request):
        return rejecting("temperature") if "temperature" in request.body else knows()(request)

    with ScriptedServer(script) as server:
        ended = cli.run(server, quiz, "--limit", 30)
        assert ended.rows[0]["value"] == 1
        assert "generate.temperature was dropped" in ended.err
        cli.run(server, quiz)
    assert len(server.requests) == 61
    rows = cli.sql("SELECT value, origin FROM settings WHERE field = 'generate.temperature'")
    assert rows == [{"value": None, "origin": "endpoint"}] * 2


def test_a_value_set_by_the_user_is_never_changed(cli, quiz):
    def script(request):
        return rejecting("temperature") if "temperature" in request.body else knows()(request)

    with ScriptedServer(script) as server:
        cli.run(server, quiz, "--limit", 3)
        server.requests = []
        ended = cli.run(server, quiz, "--limit", 3, "--set", "generate.temperature=0", status=3)
    assert "rejects generate.temperature=0.0" in ended.err
    assert all("temperature" in request.body for request in server.requests)
    assert ended.rows[0]["value"] is None


def test_responses_from_before_an_adjustment_are_not_paid_for_again(cli, quiz):
    with ScriptedServer(knows()) as server:
        cli.run(server, quiz, "--limit", 10)
        server.script = lambda r: rejecting("temperature") if "temperature" in r.body else "B"
        cli.run(server, quiz, "--limit", 11)
        server.requests = []
        (row,) = cli.run(server, quiz, "--limit", 12).rows
    assert (len(server.requests), row["n_reused"]) == (1, 11)


@pytest.mark.parametrize(
    ("reply", "settings", "named"),
    [
        (completion(None, "length"), (), "generate.max_tokens"),
        (completion("<think>Hm", "length"), (), "generate.max_tokens"),
        (completion("<think>", "stop"), ("--set", r'generate.stop="\n"'), "generate.stop"),
        (fault(400, {"error": {"message": "No such thing."}}), (), "No such thing"),
    ],
)
def test_a_cell_whose_first_responses_all_fail_is_stopped(cli, quiz, reply, settings, named):
    with ScriptedServer(lambda request: reply) as server:
        ended = cli.run(server, quiz, "--concurrency", 2, *settings, status=3)
        assert 20 <= len(server.requests) <= 22
        assert "first 20 responses" in ended.err
        assert named in ended.err
        assert (ended.rows[0]["n_samples"], ended.rows[0]["reliable"]) == (60, False)
        cli.run(server, quiz, "--keep-going", *settings, status=None)
    assert len({number_in(request) for request in server.requests}) == 60


@pytest.mark.parametrize(("status", "is_blamed"), [(400, True), (422, True), (413, False)])
def test_a_tiny_budget_is_blamed_by_the_status_of_the_errors(cli, quiz, status, is_blamed):
    with ScriptedServer(lambda request: fault(status, {"error": {"message": "No."}})) as server:
        ended = cli.run(server, quiz, "--set", "generate.max_tokens=2", status=3)
    assert "first 20 responses" in ended.err
    assert ("may be below its minimum" in ended.err) == is_blamed


def test_a_stopped_cell_wastes_nothing_when_it_is_given_again(cli, quiz):
    with ScriptedServer(lambda request: completion("", "length")) as server:
        for _ in range(2):
            cli.run(server, quiz, "--concurrency", 1, status=3)
    assert len(server.requests) == 20


def test_an_answer_before_the_cut_is_no_reason_to_stop(cli, quiz):
    with ScriptedServer(lambda request: completion("Answer: B\nSince the", "length")) as server:
        assert cli.run(server, quiz).rows[0]["n_answered"] == 60


def test_a_bad_key_stops_its_model_at_once_and_the_others_go_on(cli, suite):
    with ScriptedServer(lambda request: fault(401)) as bad, ScriptedServer(knows()) as good:
        pipelines = ["standard", {"name": "short", "set": {"generate.max_tokens": 9}}]
        path = suite(served(bad, label="bad"), served(good, label="good"), pipelines=pipelines)
        ended = cli("run", path, "--direct", "--format", "json", status=3)
    assert [row["value"] for row in ended.rows] == [None, None, 1, 1]
    assert (len(bad.requests), ended.err.count("Error:")) == (1, 1)


def test_an_unreachable_server_gets_one_message(cli, quiz):
    url = unused_url()
    arguments = ("--model", "openai:m", "--base-url", url, "--benchmark", quiz, "--direct")
    ended = cli("run", *arguments, status=3)
    assert ended.err.count("Error:") == 1
    assert url in ended.err


def priced(request):
    return completion(knows()(request), input_tokens=1000, output_tokens=100)


def test_cost_is_counted_once_and_kept_with_reused_responses(cli, suite):
    with ScriptedServer(priced) as server:
        path = suite(served(server, prices={"input": 1, "output": 10}))
        (planned,) = cli.rows("run", path, "--dry-run")
        cli("run", path, "--direct")
        cli("run", path, "--direct")
    assert 0 < planned["estimated_cost_usd"] < planned["most_cost_usd"]
    first, second = cli.sql(
        "SELECT s.* FROM serving s JOIN runs USING (run_id) ORDER BY started_at"
    )
    assert (first["cost_usd"], first["spent_usd"]) == pytest.approx((0.12, 0.12))
    assert (second["cost_usd"], second["spent_usd"]) == pytest.approx((0.12, 0))
    assert second["cost_per_correct_usd"] == pytest.approx(0.002)
    assert second["latency_p95_s"] == first["latency_p95_s"]
    (new,) = cli.sql("SELECT sum(cost_usd) AS usd FROM requests WHERE NOT reused")
    assert new["usd"] == pytest.approx(0.12)


def test_an_adjustment_stays_with_the_settings_that_needed_it(cli, quiz):
    def script(request):
        is_rejected = "temperature" in request.body and "reasoning_effort" in request.body
        return rejecting("temperature") if is_rejected else "B"

    with ScriptedServer(script) as server:
        cli.run(server, quiz, "--limit", 2, "--set", "generate.reasoning_effort=high")
        assert "dropped" not in cli.run(server, quiz, "--limit", 2).err
    assert server.requests[-1].body["temperature"] == 0


def test_settings_say_which_responses_an_adjustment_touched(cli, quiz):
    with ScriptedServer() as server:
        cli.run(server, quiz, "--limit", 3)
        server.script = lambda r: rejecting("temperature") if "temperature" in r.body else "B"
        assert "3 responses are from before" in cli.run(server, quiz, "--limit", 5).err
        assert "dropped" not in cli.run(server, quiz, "--limit", 2).err

"""However a batch ends, what was paid for is kept, and nothing is paid for twice."""

import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from secgauge.providers.batch.anthropic import AnthropicBatches
from secgauge.providers.batch.client import split_lines
from tests.support.attempts import attempt
from tests.support.batch_server import Failure
from tests.support.quiz import knows, number_in
from tests.support.shapes import Completion

BOTH = pytest.mark.parametrize("model", ["openai:m", "anthropic:m"])


def first_ends(server, *how, **more):
    server.on_create = lambda batch: len(server.batches) == 1 and server.end(batch, *how, **more)


@BOTH
def test_what_an_expired_batch_left_is_asked_again(server, model):
    first_ends(server, "expired", 5)
    assert attempt(server, model=model).outcomes == {"ok": 8}
    assert server.sizes == [8, 3]
    assert set(server.billed.values()) == {1}


def test_a_request_that_keeps_expiring_is_an_error_after_three_batches(server):
    server.on_create = lambda batch: server.end(batch, "expired", 2)
    ended = attempt(server)
    assert (server.sizes, ended.outcomes) == ([8, 6, 4], {"ok": 6, "error": 2})
    assert "expired before it got to this request" in ended.problem


@BOTH
def test_only_a_passing_fault_is_asked_again(server, model):
    faults = {1: [Failure(400, "Too long.")] * 9, 2: [Failure(500)], 3: [Failure(429)]}
    server.script = lambda r: faults[n].pop() if faults.get(n := number_in(r)) else "Answer: A"
    ended = attempt(server, model=model)
    assert (server.sizes, ended.outcomes) == ([8, 2], {"ok": 7, "error": 1})
    assert ended.table["error"][0] == "HTTP 400: Too long."


@BOTH
def test_a_batch_that_is_cancelled_meanwhile_is_not_followed_by_another(server, model):
    first_ends(server, "cancelled", 5)
    ended = attempt(server, model=model)
    assert (server.sizes, ended.outcomes) == ([8], {"ok": 5, "not_asked": 3})
    assert "was cancelled" in ended.problem
    assert attempt(server, model=model).outcomes == {"ok": 8}
    assert server.sizes == [8, 3]


def test_a_failed_batch_is_reported(server):
    first_ends(server, "failed", message="Line 1 is bad: Which host 1? It is.")
    ended = attempt(server)
    assert (server.sizes, ended.outcomes) == ([8], {"not_asked": 8})
    assert "failed (Line 1 is bad" in ended.problem
    assert not ended.is_waiting
    assert not server.files


def test_a_batch_over_the_accounts_queue_limit_goes_in_halves(server):
    def limit(batch):
        assert [each for each in server.batches if each.is_open] == [batch]
        if len(batch.requests) > 4:
            server.end(batch, "failed", code="token_limit_exceeded")

    server.on_create = limit
    assert attempt(server).outcomes == {"ok": 8}
    assert server.sizes == [8, 4, 4]


@pytest.mark.parametrize("limit", [{"most_requests": 3}, {"most_bytes": 600}])
def test_size_limits_split_a_batch_and_the_parts_run_together(server, monkeypatch, limit):
    monkeypatch.setattr(AnthropicBatches, *limit.popitem())
    attempt(server, model="anthropic:m", max_wait=0)
    assert server.sizes == [3, 3, 2]


@BOTH
def test_results_may_hold_strangers_repeats_and_rubbish(server, model):
    def spoil(lines):
        stranger = json.dumps(json.loads(lines[0]) | {"custom_id": "other"}).encode() + b"\r\n"
        return [stranger, b"\n", b"[1]\n", b"\xff{\n", b'{"custom_id": []}\n', *lines, *lines[:2]]

    server.rewrite = spoil
    ended = attempt(server, model=model)
    assert ended.table["response"].to_list() == [f"Answer: {each}" for each in "BCAABDDA"]
    assert ended.context.control.spent == pytest.approx(8 * 0.0015)
    assert server.sizes == [8]


def test_a_result_that_is_never_there_is_asked_again(server):
    server.rewrite = lambda lines: lines[1:] or lines
    assert attempt(server).outcomes == {"ok": 8}
    assert (server.sizes, len(server.named("content"))) == ([8, 1], 3 + 1)


@given(st.lists(st.binary(max_size=12).map(lambda line: line.replace(b"\n", b""))), st.integers())
def test_lines_are_the_same_in_any_pieces(lines, seed):
    content = b"".join(line + b"\n" for line in lines)
    cuts = sorted(random.Random(seed).choices(range(len(content) + 1), k=5))
    pieces = (content[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True))
    assert list(split_lines(pieces, longest=8)) == [line for line in lines if len(line) <= 8]


def test_a_rejected_parameter_is_met_by_20_requests_and_adjusted_as_live(server):
    def script(request):
        if "temperature" in request.body:
            return Failure(400, "Unsupported parameter: 'temperature'.", "temperature")
        return knows()(request)

    server.script = script
    ended = attempt(server, 50, generate={"temperature": 0.0})
    assert (server.sizes, ended.outcomes) == ([20, 20, 30], {"ok": 50})
    assert [each["field"] for each in ended.facts["adjustments"]] == ["generate.temperature"]
    attempt(server, 50, generate={"temperature": 0.0}, batch=False)
    assert not server.named("live")


def test_a_wrong_setting_costs_20_responses(server):
    server.script = lambda request: Completion("Let me think", "length")
    ended = attempt(server, 50)
    assert (server.sizes, ended.facts["stopped_by"]) == ([20], "early_failures")
    assert "generate.max_tokens (10) is probably too small" in ended.problem


@BOTH
def test_an_unknown_model_stops_as_it_does_live(server, model):
    server.script = lambda request: Failure(404, "No such model.")
    ended = attempt(server, model=model)
    assert (server.sizes, ended.outcomes) == ([8], {"not_asked": 8})
    assert "does not know the model 'm'" in ended.problem


def test_an_endpoint_without_batches_is_not_asked_live_unawares(server, store):
    server.meddle = lambda call: Failure(404)
    assert "leave out --batch" in attempt(server).problem
    assert [call.name for call in server.calls] == ["upload"]
    assert not list(store.batches.iterdir())


def test_plain_prompts_go_to_their_own_path_and_nothing_is_streamed(server):
    generate = {"chat_template": False, "stream": True}
    assert attempt(server, generate=generate).outcomes == {"ok": 8}
    assert [batch.path for batch in server.batches] == ["/v1/completions"]
    attempt(server, generate=generate, batch=False)
    assert not server.named("live")

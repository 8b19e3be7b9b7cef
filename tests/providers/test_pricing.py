import time

import pytest

from secgauge.providers.lookup import provider_for
from secgauge.schemas.model import ModelSpec
from tests.support.asking import ask, ask_all
from tests.support.server import ScriptedServer, completion, fault, in_turn

COUNTS = {"input_tokens": 1000, "cached_tokens": 600, "output_tokens": 100, "reasoning_tokens": 90}


def costs(script, model="openai:m", **spec):
    with ScriptedServer(script) as server:
        return [attempt.cost_usd for attempt in ask(server.url, model, **spec).attempts]


def test_own_prices_count_cached_tokens_and_retries():
    paid_in_vain = completion("", "insufficient_system_resource", **COUNTS)
    script = in_turn(fault(500), paid_in_vain, completion("B", **COUNTS))
    each = pytest.approx((400 * 2 + 600 * 0.5 + 100 * 10) / 1e6)
    assert costs(script, prices={"input": 2, "cached_input": 0.5, "output": 10}) == [
        None,
        each,
        each,
    ]


def test_list_prices_go_by_the_served_model(monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "key")
    script = in_turn(completion("B", model="gpt-4o-2024-08-06", **COUNTS))
    expected = [pytest.approx((400 * 2.5 + 600 * 1.25 + 100 * 10) / 1e6)]
    assert costs(script, "openai:gpt-4o") == expected
    assert costs(script, "azure:our-deployment") == expected


def test_a_reply_without_usage_has_no_cost():
    script = in_turn(fault(200, {"choices": [{"message": {"content": "B"}}]}))
    assert costs(script, prices={"input": 1, "output": 1}) == [None]


@pytest.mark.parametrize(
    ("model", "base_url", "known"),
    [
        ("openai:gpt-5", None, True),
        ("anthropic:claude-sonnet-4-5", None, True),
        ("gemini:gemini-2.5-flash", None, True),
        ("deepseek:deepseek-chat", None, True),
        ("openrouter:openai/gpt-4o", None, True),
        ("openai:llama-3.3-70b-versatile", "https://api.groq.com/openai/v1", True),
        ("openai:no-such-model", None, False),
        ("openai:gpt-oss-120b", "http://127.0.0.1:8000/v1", False),
        ("vllm:gpt-4o", None, False),
    ],
)
def test_a_price_is_known_or_null(model, base_url, known):
    cost = provider_for(ModelSpec(model=model, base_url=base_url)).cost(1000, 100)
    assert cost > 0 if known else cost is None


def test_the_hourly_price_is_shared_among_requests_in_flight():
    with ScriptedServer(latency=0.05) as server:
        began = time.monotonic()
        replies = ask_all(server.url, 17, concurrency=8, prices={"per_hour": 3600})
        elapsed = time.monotonic() - began
    assert 0.15 <= sum(reply.attempts[0].cost_usd for reply in replies) <= elapsed

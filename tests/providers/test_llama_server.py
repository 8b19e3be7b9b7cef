"""Contract tests against a real llama-server."""

import json
import math
import os
from unittest import mock

import pytest

from secgauge.providers.base import EndpointError, Query
from secgauge.readers.json_schema import inlined
from tests.support import scanning
from tests.support.asking import ask, ask_all
from tests.support.llama_server import KEY, MODEL, llama_server

pytestmark = pytest.mark.slow

APIS = ["openai", "llamacpp", "openai-responses", "anthropic"]
CAPITAL = "What is the capital of France?"
CHOICE = "Which port does HTTPS use?\nA. 443\nB. 21\nC. 25\nD. 53\nAnswer with one letter."


@pytest.fixture(scope="module")
def url():
    with llama_server() as url, mock.patch.dict(os.environ, {"LLAMA_TEST": KEY}):
        yield url


def live(url, provider, prompt, **generate):
    return ask(url, f"{provider}:{MODEL}", prompt, generate=generate, api_key_env="LLAMA_TEST")


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("provider", APIS)
def test_a_whole_reply(url, provider, stream):
    reply = live(url, provider, CAPITAL, stream=stream)
    assert (reply.response, reply.finish_reason) == ("The capital of France is Paris.", "stop")
    assert reply.served_model == MODEL
    [attempt] = reply.attempts
    assert (attempt.input_tokens, attempt.output_tokens, attempt.cost_usd) == (37, 8, None)
    if stream:
        assert 0 < attempt.ttft_s < attempt.latency_s
        assert 0 < attempt.tpot_s < attempt.latency_s
    else:
        assert attempt.ttft_s is None


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("provider", APIS)
def test_a_reply_cut_short(url, provider, stream):
    reply = live(url, provider, CAPITAL, max_tokens=2, stream=stream)
    assert (reply.response, reply.finish_reason) == ("The capital", "length")


@pytest.mark.parametrize(
    ("provider", "stream"),
    [("llamacpp", True), ("openai-responses", False), ("anthropic", True)],
)
def test_a_conversation_with_earlier_calls_leads_to_a_call(url, provider, stream):
    reply = live(url, provider, scanning.QUERY, stream=stream, max_tokens=40)
    assert (reply.response or "", reply.tool_calls) == ("", [scanning.CALL])
    assert (
        reply.attempts[0].input_tokens == 190
    )  # Each API's form holds all the turns and the tool.


def test_streams_in_a_row_need_no_retry(url):
    generate = {"stream": True, "max_tokens": 1}
    replies = ask_all(
        url, [CAPITAL] * 12, generate=generate, api_key_env="LLAMA_TEST", concurrency=1
    )
    assert [len(reply.attempts) for reply in replies] == [1] * 12


def test_plain_completion(url):
    reply = live(url, "llamacpp", "One, two, three,", chat_template=False, max_tokens=8, stop=",")
    assert (reply.response.strip(), reply.finish_reason) == ("four", "stop")


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("chat", [True, False])
def test_the_likeliest_option_is_the_one_generated(url, chat, stream):
    prompt = CHOICE if chat else f"{CHOICE}\nAnswer: A\n\n{CHOICE}\nAnswer:"
    reply = live(url, "llamacpp", prompt, mode="logprob", chat_template=chat, stream=stream)
    known = {k: v for k, v in zip("ABCD", reply.option_logprobs, strict=True) if v is not None}
    assert len(known) >= 3
    assert 0.1 < sum(map(math.exp, known.values())) <= 1
    assert max(known, key=known.get) == reply.response.strip()


def test_structured_output_holds_the_reply_to_the_schema(url):
    schema = {
        "type": "object",
        "properties": {"city": {"$ref": "#/$defs/city"}},
        "required": ["city"],
        "additionalProperties": False,
        "$defs": {"city": {"enum": ["Paris", "Rome"]}},
    }
    # The prompt does not show the schema, so only the server can have imposed it.
    asked = Query([{"role": "user", "content": CAPITAL}], json_schema=inlined(schema))
    reply = live(url, "llamacpp", asked, structured_output=True, max_tokens=24)
    assert json.loads(reply.response) == {"city": "Paris"}


def test_an_ignored_echo_is_noticed(url):
    with pytest.raises(EndpointError, match="did not echo"):
        live(url, "vllm", "Answer:", mode="logprob", chat_template=False)


def test_too_long_a_prompt_fails_alone(url):
    reply = live(url, "llamacpp", "log " * 2100)
    assert (reply.outcome, len(reply.attempts)) == ("error", 1)
    assert "context size" in reply.error


def test_a_wrong_key(url, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-the-right-key")
    with pytest.raises(EndpointError, match="refused the key in OPENAI_API_KEY"):
        ask(url)

"""Tools and conversations in each API's form, as the SDKs' types give it."""

import json

import pytest

from secgauge.providers.base import EndpointError, Query
from secgauge.providers.lookup import provider_for
from secgauge.providers.remote.raw_calls import calls_in_raw
from secgauge.providers.token_bounds import token_bounds
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.model import ModelSpec
from secgauge.schemas.settings import GenerateSettings
from tests.support.asking import ask
from tests.support.server import Received, ScriptedServer, calling, completion, events, fault
from tests.support.shapes import Completion, stream_events

SCHEMA = {"type": "object", "properties": {"port": {"type": "integer"}}}
FUNCTION = {"name": "scan", "description": "Scan a port.", "parameters": SCHEMA}
TOOL = {"type": "function", "function": FUNCTION}
CALLS = [{"name": "scan", "arguments": f'{{"port": {port}}}'} for port in (22, 80)]
HISTORY = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Scan."},
    {
        "role": "assistant",
        "content": "Scanning.",
        "tool_calls": [
            {"id": f"c{n}", "type": "function", "function": each} for n, each in enumerate(CALLS)
        ],
    },
    {"role": "tool", "content": "open", "tool_call_id": "c0"},
    {"role": "tool", "content": "closed", "tool_call_id": "c1"},
]
QUERY = Query(HISTORY, tools=[TOOL], is_conversation=True)
APIS = {"openai": "chat", "openai-responses": "responses", "anthropic": "messages"}


def body(provider, query=QUERY, **settings):
    model = ModelSpec(model=f"{provider}:m", base_url="http://127.0.0.1:1/v1")
    return provider_for(model).body(query, GenerateSettings(**settings), ())


def test_chat_completions():
    assert (body("openai")["messages"], body("openai")["tools"]) == (HISTORY, [TOOL])


def test_responses():
    sent = body("openai-responses")
    assert sent["tools"] == [{"type": "function", "strict": False, **FUNCTION}]
    assert sent["instructions"] == "Be brief."
    assert sent["input"] == [
        {"type": "message", **HISTORY[1]},
        {"type": "message", "role": "assistant", "content": "Scanning."},
        {"type": "function_call", "call_id": "c0", **CALLS[0]},
        {"type": "function_call", "call_id": "c1", **CALLS[1]},
        {"type": "function_call_output", "call_id": "c0", "output": "open"},
        {"type": "function_call_output", "call_id": "c1", "output": "closed"},
    ]


def test_anthropic():
    sent = body("anthropic")
    assert sent["tools"] == [
        {"name": "scan", "description": "Scan a port.", "input_schema": SCHEMA}
    ]
    assert sent["system"] == "Be brief."
    assert [(each["role"], each["content"]) for each in sent["messages"]] == [
        ("user", "Scan."),
        (
            "assistant",
            [
                {"type": "text", "text": "Scanning."},
                {"type": "tool_use", "id": "c0", "name": "scan", "input": {"port": 22}},
                {"type": "tool_use", "id": "c1", "name": "scan", "input": {"port": 80}},
            ],
        ),
        (
            "user",
            [
                {"type": "tool_result", "tool_use_id": "c0", "content": "open"},
                {"type": "tool_result", "tool_use_id": "c1", "content": "closed"},
            ],
        ),
    ]


def test_plain_text_names_the_speakers_and_takes_no_tools():
    prompt = body("openai", Query(HISTORY, is_conversation=True), chat_template=False)["prompt"]
    assert prompt.startswith(
        "[system]\nBe brief.\n\n[user]\nScan.\n\n[assistant]\nScanning.\nCalls"
    )
    assert prompt.endswith("[tool]\nclosed\n\n[assistant]\n")
    with pytest.raises(BadInputError, match="chat template"):
        body("openai", chat_template=False)


def test_the_worst_case_counts_the_tools_and_the_server_s_instructions_for_them():
    more = (
        token_bounds(body("anthropic")).input
        - token_bounds(body("anthropic", Query(HISTORY))).input
    )
    assert more > len(json.dumps(FUNCTION)) + 1000


@pytest.fixture(scope="module")
def server():
    with ScriptedServer() as server:
        yield server


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("provider", APIS)
def test_a_reply_s_calls_are_read_live_and_from_raw(server, provider, stream):
    made = Completion("On it.", "tool_calls", calls=[tuple(each.values()) for each in CALLS])
    server.script = lambda request: completion(**vars(made))
    reply = ask(server.url, f"{provider}:m", generate={"stream": stream})
    assert (reply.response, reply.tool_calls) == ("On it.", CALLS)
    raw = reply.raw
    if stream:  # As the first release kept it.
        request = Received(server.requests[-1].path, {}, {}, 0)
        raw = "".join(f"data: {json.dumps(each)}\n\n" for each in stream_events(made, request))
    assert calls_in_raw(APIS[provider], raw) == CALLS


@pytest.mark.parametrize(
    ("pieces", "expected"),
    [
        ([{"id": f"c{n}", "index": 0, "function": c} for n, c in enumerate(CALLS)], CALLS),
        ([{"function": {"name": "scan", "arguments": {"port": 22}}}], CALLS[:1]),
        (
            [
                {"id": "c", "function": {"name": "scan", "arguments": p}}
                for p in ('{"port"', ": 22}")
            ],
            CALLS[:1],
        ),
    ],
    ids=["one index for all", "arguments as an object", "the name in every piece"],
)
def test_other_servers_streams(server, pieces, expected):
    chunks = [{"choices": [{"delta": {"tool_calls": [piece]}}]} for piece in pieces]
    server.script = lambda request: events([*chunks, {"choices": [{"finish_reason": "stop"}]}])
    reply = ask(server.url, generate={"stream": True})
    assert reply.tool_calls == expected
    assert reply.attempts[0].ttft_s is not None


def test_a_key_in_a_call_is_not_kept(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-" + "k" * 40)
    server.script = lambda request: calling("scan", {"token": key})
    assert key not in repr(ask(server.url))


def test_a_server_without_tools_is_not_asked_again_without_them(server):
    server.script = lambda request: fault(400, {"error": {"message": "m does not support tools"}})
    with pytest.raises(EndpointError, match="this model and its server can call tools"):
        ask(server.url, prompt=QUERY)

import json
from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

import pytest
from hypothesis import given
from hypothesis import strategies as st

import secgauge
from secgauge.providers.base import EndpointError, Request
from secgauge.providers.lookup import provider_for
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.model import ModelSpec
from secgauge.schemas.request_template import filled
from secgauge.schemas.settings import GenerateSettings
from secgauge.schemas.spec import validate
from tests.support import asking
from tests.support.prefect_server import files_holding
from tests.support.server import ScriptedServer, events, fault, in_turn

KEY = "planted/0123456789+key"
SERVICE = {"model": "http:soc", "request": {"text": "{{ prompt }}"}, "reply_path": "out.verdict"}
NOWHERE = SERVICE | {"url": "http://127.0.0.1:9/triage"}
ANSWER = fault(200, {"out": {"verdict": "Answer: B"}})
CHAT = [{"role": role, "content": role[0]} for role in ("system", "user", "assistant", "user")]


def ask(script, path="/triage", prompt="Which port?", settings=None, query=None, **fields):
    with ScriptedServer(script) as server:
        url = f"http://127.0.0.1:{server.port}{path}"
        provider = provider_for(ModelSpec(**SERVICE | {"url": url, "max_attempts": 2} | fields))
        settings = settings or GenerateSettings()
        body = provider.body(replace(asking.query(prompt), **query or {}), settings, ())
        provider.send([Request("k" * 64, body)], settings, collector := asking.Collector())
    return collector.replies["k" * 64], server.requests


@given(st.lists(st.sampled_from(['"', "\\1", "{{ api_key }}", "{{", "}}", "\n", ', "admin": 1'])))
def test_text_stays_text_wherever_it_is_placed(pieces):
    text = "".join(pieces)
    template = {"a": ["{{prompt}}", "<{{ prompt }}|{{ system }}>"], "b": None}
    sent = filled(template, {"prompt": text, "system": text, "api_key": KEY})
    assert sent == {"a": [text, f"<{text}|{text}>"], "b": None}


def test_values_keep_their_types_and_only_those_named_are_sent():
    names = ("prompt", "system", "history", "messages", "max_tokens", "seed", "request_id")
    template = {name: f"{{{{ {name} }}}}" for name in names} | {"stream": False}
    _, [sent] = ask(lambda _: ANSWER, "/triage/?v=2", CHAT, request=json.dumps(template))
    assert sent.path == "/triage/?v=2"
    assert sent.body == {
        **{"prompt": "u", "system": "s", "history": CHAT[1:3], "messages": CHAT},
        **{"max_tokens": 8192, "request_id": "k" * 32, "stream": False},
    }


@pytest.mark.parametrize(
    ("body", "path", "response"),
    [
        ({"a": [{"b": "x"}, {"b": "y"}]}, "a[-1].b", "y"),
        ({"a": [{"b": "x"}]}, "$.a.0.b", "x"),
        ([{"kind": "log"}, {"kind": "text", "b": "x"}], "[?kind=='text'].b | [0]", "x"),
        ({"iocs": {"ips": ["192.0.2.1"]}}, "iocs", '{"ips": ["192.0.2.1"]}'),
        ({"bad": False}, "bad", "false"),
        ({"a": "", "error": None}, "a", ""),
        ("It is benign.", None, "It is benign."),
        ("7.10", None, "7.10"),
        ('"benign"', None, "benign"),
    ],
)
def test_the_path_leads_to_the_response(body, path, response):
    reply, _ = ask(lambda _: fault(200, body), reply_path=path)
    assert (reply.outcome, reply.response) == ("ok", response)


@pytest.mark.parametrize(
    ("body", "error", "attempts"),
    [
        ({"result": "B"}, 'nothing at reply_path \'out.verdict\'. It is: {"result": "B"}', 1),
        ({"out": {"verdict": None}}, "nothing at reply_path", 1),
        ({"error": "The index is loading."}, "The index is loading.", 2),
        ("<html>Sign in</html>", "not JSON: <html>Sign in", 2),
        ("[" * 200_000, "nested more than 64 deep", 1),
        ('{"out": {"verdict": ' + "[" * 65 + "]" * 65 + "}}", "nested more than 64 deep", 1),
    ],
    ids=range(6),
)
def test_a_reply_without_an_answer_is_an_error_that_says_what_came(body, error, attempts):
    reply, requests = ask(lambda _: fault(200, body))
    assert (reply.outcome, reply.response, len(requests)) == ("error", None, attempts)
    assert error in reply.error


def test_a_retry_waits_as_it_is_told():
    reply, [first, second] = ask(in_turn(fault(429, headers={"retry-after": "0.1"}), ANSWER))
    assert (reply.response, second.at - first.at >= 0.1) == ("Answer: B", True)


def test_a_tool_call_is_read_where_tools_are_offered():
    tools = [{"type": "function", "function": {"name": "block", "parameters": {}}}]
    answer = fault(200, {"action": {"tool": "block", "with": {"ip": "192.0.2.1"}}})
    reply, [sent] = ask(
        lambda _: answer,
        query={"tools": tools},
        request={"text": "{{ prompt }}", "tools": "{{ tools }}"},
        reply_path="action.{name: tool, arguments: with} || text",
    )
    assert sent.body["tools"] == tools
    assert reply.tool_calls == [{"name": "block", "arguments": '{"ip": "192.0.2.1"}'}]


@pytest.mark.parametrize(
    ("query", "placeholder"),
    [
        ({"messages": CHAT[:2]}, "system"),
        ({"messages": CHAT[1:]}, "history"),
        ({"tools": [{"type": "function"}]}, "tools"),
        ({"json_schema": {"type": "object"}}, "json_schema"),
    ],
)
def test_nothing_of_an_item_is_dropped(query, placeholder):
    provider = provider_for(ModelSpec(**NOWHERE))
    with pytest.raises(BadInputError, match=f"no place for .*Add {{{{ {placeholder} }}}}"):
        provider.body(replace(asking.query("?"), **query), GenerateSettings(), ())


@pytest.mark.parametrize(
    "fields",
    [
        {"api_key_env": "SOC_KEY"},
        {"headers_env": {"X-Soc-Caller": "SOC_KEY"}},
        {"api_key_env": "SOC_KEY", "path": "/triage?code={{ api_key }}"},
        {"api_key_env": "SOC_KEY", "request": {"text": "{{ prompt }}", "key": "{{ api_key }}"}},
    ],
)
def test_a_key_is_sent_once_and_no_echo_of_it_is_kept(fields, monkeypatch):
    monkeypatch.setenv("SOC_KEY", KEY)

    def echo(request):
        said = f"{request.path} {request.headers} {request.body}"
        return fault(500, said) if request.number == 0 else fault(200, {"out": {"verdict": said}})

    reply, _ = ask(echo, **fields)
    assert (reply.response.count("[redacted]"), "0123456789" in repr(reply)) == (1, False)


def test_a_redirect_is_not_followed():
    with ScriptedServer() as other, pytest.raises(EndpointError, match="give it as `url`"):
        ask(lambda _: fault(307, headers={"location": other.url}))
    assert not other.requests


@pytest.mark.parametrize(
    ("reply", "message"),
    [(fault(401), "needs a key"), (fault(405), "Check `url`"), (events([{}]), "is a stream")],
)
def test_what_no_request_gets_past_stops_the_run(reply, message):
    with pytest.raises(EndpointError, match=message):
        ask(lambda _: reply)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"request": {"q": "{{ promt }}"}}, "request: unknown placeholder 'promt'. Did you mean"),
        ({"request": {"q": "hello"}}, "it sends no item"),
        ({"request": '{"q": {{ prompt }}}'}, "placeholders in quotes"),
        ({"request": {"q": "Chat: {{ messages }}"}}, "must be a whole value"),
        ({"request": {"{{ prompt }}": 1}}, "but not its name"),
        ({"request": {"q": "{{ prompt }}", "api_key": KEY}}, "seems to hold a key"),
        ({"request": "[" * 70 + '"{{ prompt }}"' + "]" * 70}, "64 deep at most"),
        ({"url": "http://127.0.0.1:9/?q={{ prompt }}"}, "url: it takes no placeholder"),
        ({"url": "http://{{ api_key }}/"}, "url: it takes no placeholder"),
        ({"url": f"http://127.0.0.1:9/?token={'a1' * 9}"}, "seems to hold a key"),
        ({"url": f"http://127.0.0.1:9/?subscription-key={'a1' * 9}"}, "seems to hold a key"),
        ({"request": {"q": "{{ prompt }}", "auth": KEY}}, "seems to hold a key"),
        ({"url": "file:///etc/hosts"}, "not an HTTP address"),
        ({"reply_path": "a..b"}, "reply_path: this is not a JMESPath"),
        ({"model": "openai:m"}, "url is only for a model of http"),
        ({"url": None}, "needs a `url` and a `request`"),
    ],
)
def test_a_faulty_service_is_refused(fields, message):
    with pytest.raises(BadInputError, match=message) as raised:
        provider_for(validate(ModelSpec, NOWHERE | fields, "suite.yaml"))
    assert KEY not in str(raised.value)


def test_a_run_reuses_records_only_what_was_sent_and_can_be_verified(cli, quiz, store, monkeypatch):
    monkeypatch.setenv("SOC_KEY", KEY)
    with ScriptedServer(lambda _: ANSWER) as server:
        template = {"text": "{{ prompt }}", "heat": "{{ temperature }}"}
        service = SERVICE | {"url": f"{server.url}/triage?tenant=planted", "request": template}

        def run(*flags, **fields):
            model = service | {"api_key_env": "SOC_KEY"} | fields
            Path("s.yaml").write_text(json.dumps({"models": [model], "benchmarks": [str(quiz)]}))
            return cli.rows("run", "s.yaml", "--limit", 4, "--direct", *flags)[0]

        run()
    assert [each.body["heat"] for each in server.requests] == [0] * 4
    changes = {
        **{"concurrency": 2, "url": f"{server.url}/triage?v=2", "reply_path": "out"},
        **{"version": 2, "request": template | {"more": 1}},
    }
    asked = [run("--dry-run", **{name: value})["n_requests"] for name, value in changes.items()]
    assert asked == [0, 4, 4, 4, 4]
    settings = {row["field"]: row["value"] for row in cli.sql("FROM settings")}
    assert (settings["generate.temperature"], settings["generate.max_tokens"]) == (
        "0.0",
        "not sent",
    )
    assert cli.sql("SELECT DISTINCT called_model FROM spending") == [{"called_model": "soc"}]
    cli("export", "latest", "--output", "soc.zip")
    cli("verify", "soc.zip", "--strict")
    assert b"planted" not in ZipFile("soc.zip").read("bundle.json")
    assert files_holding(KEY, store.root) == []


def test_a_private_bundle_withholds_the_wording_in_a_request(quiz):
    with ScriptedServer(lambda _: ANSWER) as server:
        model = SERVICE | {"url": server.url, "request": {"text": "Planted: {{ prompt }}"}}
        private = {"path": str(quiz), "private": True}
        run = secgauge.evaluate(models=model, benchmarks=private, limit=2, direct=True)
    bundle = secgauge.export(run, output="private.zip")
    assert b"Planted" not in ZipFile(bundle).read("bundle.json")
    assert secgauge.verify(bundle).is_empty()


@pytest.mark.parametrize("placeholder", ["history", "transcript", "json_schema"])
def test_an_error_that_stops_a_run_quotes_nothing_of_the_item(placeholder):
    line = "The planted host was wiped."
    request = {"all": "{{ transcript }}"} if placeholder == "transcript" else SERVICE["request"]
    chat = [{"role": role, "content": line} for role in ("user", "assistant")] + CHAT[-1:]
    has_schema = placeholder == "json_schema"
    with pytest.raises(EndpointError, match=r"Denied: \[prompt\]"):
        ask(
            lambda _: fault(401, {"error": f"Denied: {line}"}),
            prompt="?" if has_schema else chat,
            query={"json_schema": {"description": line}} if has_schema else None,
            request=request | {"more": f"{{{{ {placeholder} }}}}"},
        )


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ("request: {text: {{ prompt }}}", 'Quote a placeholder, as in "{{ prompt }}"'),
        ("request: '{{ prompt }}', headers_env: {X-Key: $SOC_KEY}", "for X-Key alone, with no $"),
    ],
)
def test_a_slip_in_a_services_entry_is_named(cli, tmp_path, fields, message):
    (suite := tmp_path / "s.yaml").write_text(f"models: [{{model: 'http:soc', {fields}}}]")
    assert message in cli("run", suite, "--dry-run", status=2).err

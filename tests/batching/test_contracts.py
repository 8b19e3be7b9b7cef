"""What secgauge sends and the scripted server answers, against the official SDKs' types.

The SDKs take seconds to import, so no other file does.
"""

import json
from collections.abc import Iterator, Mapping
from functools import cache, partial

import pytest
from pydantic import BaseModel, TypeAdapter

from tests.support import attempts
from tests.support.batch_server import LOST_REPLY, Failure
from tests.support.quiz import number_in

pytestmark = pytest.mark.slow
adapter_of = cache(TypeAdapter)


def check(kind, value):
    """Fail unless `value` is of this type, and has no field that the type lacks."""
    assert not list(unknown_fields(adapter_of(kind).validate_python(value), value))


def unknown_fields(parsed, given):
    if isinstance(parsed, BaseModel):
        yield from (name for name, value in (parsed.model_extra or {}).items() if value is not None)
        parsed = dict(parsed)
    if isinstance(parsed, Mapping) and isinstance(given, dict):
        for name, value in given.items():
            yield from unknown_fields(parsed[name], value) if name in parsed else [name]
    elif isinstance(parsed, list | Iterator) and isinstance(given, list):
        for pair in zip(parsed, given, strict=True):
            yield from unknown_fields(*pair)


def make_every_call(server, cli, model):
    """Have replies lost, and batches fail, expire, complete and be cancelled."""
    lost, endings = dict.fromkeys(["upload", "create"], LOST_REPLY), [("expired", 5), ()]
    server.meddle = lambda call: lost.pop(call.name, None)
    server.script = lambda request: Failure(400) if number_in(request) == 2 else "Answer: A"
    server.on_create = lambda batch: endings and server.end(batch, *endings.pop(0))
    # Anthropic's SDK speaks a later version of the API than secgauge, which has no temperature.
    generate = {"stream": True} | ({"temperature": None} if "anthropic" in model else {})
    attempt = partial(attempts.attempt, server, model=model, generate=generate)
    assert attempt().outcomes == {"ok": 7, "error": 1}
    if model.startswith("openai"):
        endings.append(("failed",))
        attempt()
    server.holds = True
    attempt(max_wait=0)
    cli("batches")
    cli("batches", "--cancel", "all")
    return [call for call in server.calls if call.reply is not None]


def lines_in(content):
    return [json.loads(line) for line in content.splitlines()]


def with_numbers(query):
    return {name: int(value) if name == "limit" else value for name, value in query.items()}


@pytest.mark.parametrize("model", ["openai:m", "openai-responses:m"])
def test_openai(server, cli, model):
    from openai import types
    from openai.types import chat, responses

    params, result = (
        (responses.response_create_params.ResponseCreateParamsNonStreaming, responses.Response)
        if "responses" in model
        else (chat.completion_create_params.CompletionCreateParamsNonStreaming, chat.ChatCompletion)
    )
    calls = make_every_call(server, cli, model)
    for call in calls:
        match call.name:
            case "upload":
                assert (
                    {"file", "purpose"}
                    <= call.form.keys()
                    <= types.FileCreateParams.__annotations__.keys()
                )
                check(types.FilePurpose, call.form["purpose"][1].decode())
                check(types.FileObject, call.reply)
                for line in lines_in(call.form["file"][1]):
                    assert line.keys() == {"custom_id", "method", "url", "body"}
                    check(params, line["body"])
            case "files":
                check(types.FileListParams, with_numbers(call.query))
                check(list[types.FileObject], call.reply["data"])
            case "list":
                check(types.BatchListParams, with_numbers(call.query))
                check(list[types.Batch], call.reply["data"])
            case "content":  # The SDK has no type for a line, only for the reply in it.
                for reply in filter(None, (line["response"] for line in lines_in(call.reply))):
                    if reply["status_code"] == 200:
                        check(result, reply["body"])
                    else:
                        check(types.ErrorObject, reply["body"]["error"])
            case "delete":
                check(types.FileDeleted, call.reply)
            case _:
                check(types.Batch, call.reply)
        if call.name == "create":
            check(types.BatchCreateParams, json.loads(call.content))
    names = {"upload", "files", "create", "list", "poll", "cancel", "content", "delete"}
    assert {call.name for call in calls} == names


def test_anthropic(server, cli):
    from anthropic.types import messages

    calls = make_every_call(server, cli, "anthropic:m")
    for call in calls:
        assert call.headers["anthropic-version"]
        match call.name:
            case "list":
                check(messages.BatchListParams, with_numbers(call.query))
                check(list[messages.MessageBatch], call.reply["data"])
            case "results":
                check(list[messages.MessageBatchIndividualResponse], lines_in(call.reply))
            case "delete":
                check(messages.DeletedMessageBatch, call.reply)
            case _:
                check(messages.MessageBatch, call.reply)
        if call.name == "create":
            check(messages.BatchCreateParams, json.loads(call.content))
    assert {call.name for call in calls} == {
        "create",
        "list",
        "poll",
        "cancel",
        "results",
        "delete",
    }


@pytest.mark.parametrize("fault", [{"colour": "red"}, {"messages": [{"role": "user"}]}])
def test_the_check_sees_a_fault_deep_in_a_request(fault):
    from anthropic.types import messages

    params = {"model": "m", "max_tokens": 1, "messages": []}
    check(messages.BatchCreateParams, {"requests": [{"custom_id": "a", "params": params}]})
    with pytest.raises((AssertionError, ValueError)):
        check(
            messages.BatchCreateParams, {"requests": [{"custom_id": "a", "params": params | fault}]}
        )

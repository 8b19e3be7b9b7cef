"""Structured output in each API's form, as the providers' SDKs and sources define it."""

from dataclasses import replace

import pytest

from secgauge.providers.base import EndpointError, Request
from secgauge.providers.lookup import provider_for
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.model import ModelSpec
from secgauge.schemas.settings import GenerateSettings
from tests.support.asking import Collector, query
from tests.support.server import ScriptedServer, fault

TEXT = {"type": "string"}
SCHEMA = {
    "type": "object",
    "properties": {
        "ips": {"type": "array", "items": TEXT, "uniqueItems": True, "maxItems": 5},
        "actor": {"type": "object", "properties": {"name": TEXT}, "required": ["name"]},
    },
    "required": ["ips"],
}
ACTOR = SCHEMA["properties"]["actor"] | {"additionalProperties": False}
STRICT = {
    "type": "object",
    "properties": {
        "ips": {"type": "array", "items": TEXT, "maxItems": 5},
        "actor": {"anyOf": [ACTOR, {"type": "null"}]},
    },
    "required": ["ips", "actor"],
    "additionalProperties": False,
}


def body(model, schema=SCHEMA, url=None, **generate):
    provider = provider_for(ModelSpec(model=model, base_url=url))
    return provider.body(replace(query("Q"), json_schema=schema), GenerateSettings(**generate), ())


def wrapped(schema, strict):
    named = {"name": "answer", "schema": schema, "strict": strict}
    return {"type": "json_schema", "json_schema": named}


@pytest.mark.parametrize("model", ["openai:m", "openrouter:m"])
def test_strict_mode_gets_closed_objects_with_every_field_required(model):
    assert body(model)["response_format"] == wrapped(STRICT, True)


@pytest.mark.parametrize("model", ["vllm:m", "llamacpp:m", "ollama:m", "gemini:m", "openai:m"])
def test_other_servers_get_the_schema_as_written(model):
    url = "http://127.0.0.1:8000/v1" if model == "openai:m" else None
    assert body(model, url=url)["response_format"] == wrapped(SCHEMA, False)
    assert body(model, STRICT, url)["response_format"] == wrapped(STRICT, True)


def test_responses():
    form = {"type": "json_schema", "name": "answer", "schema": STRICT, "strict": True}
    assert body("openai-responses:m")["text"] == {"format": form}


def test_messages_keeps_the_effort_beside_the_format():
    properties = {"ips": {"type": "array", "items": TEXT}, "actor": ACTOR}
    closed = SCHEMA | {"properties": properties, "additionalProperties": False}
    assert body("anthropic:m", reasoning_effort="low")["output_config"] == {
        "effort": "low",
        "format": {"type": "json_schema", "schema": closed},
    }


@pytest.mark.parametrize("model", ["openai:m", "openai-responses:m", "anthropic:m"])
@pytest.mark.parametrize("part", [{"type": "object"}, {}, {"allOf": [TEXT]}, {"type": "array"}])
def test_what_cannot_be_enforced_is_refused(model, part):
    with pytest.raises(BadInputError, match=r"cannot enforce this schema, in which \$\.odd"):
        body(model, {"type": "object", "properties": {"odd": part}})


def test_a_field_left_off_is_in_no_key():
    assert "structured_output" not in GenerateSettings().model_dump()


def test_a_rejected_schema_is_not_taken_for_a_rejected_effort():
    said = {"error": {"message": "output_config.format: This model does not support it."}}
    settings = GenerateSettings(structured_output=True, reasoning_effort="low")
    with ScriptedServer(lambda request: fault(400, said)) as server:
        provider = provider_for(ModelSpec(model="anthropic:m", base_url=server.url))
        sent = provider.body(replace(query("Q"), json_schema=SCHEMA), settings, ())
        with pytest.raises(EndpointError, match="structured_output=false"):
            provider.send([Request("1", sent)], settings, Collector())

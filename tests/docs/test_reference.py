import json
import re

import pytest
import yaml
from jsonschema import Draft202012Validator

from docs.generate import reference
from secgauge.runs.suites import built_in_suites
from secgauge.schemas.suite import Suite
from tests.docs.pages import ROOT, WRITTEN


def _suites():
    """The files that ship, and each YAML block that has a field which only suites have."""
    for path in (*built_in_suites().values(), ROOT / "deployments/nightly.yaml"):
        yield pytest.param(yaml.safe_load(path.read_text("utf-8")), id=path.name)
    telling = set(Suite.model_fields) - {"name", "description", "pipelines"}
    for page in WRITTEN:
        for block in page.blocks("yaml"):
            data = yaml.safe_load(block.text)
            if isinstance(data, dict) and telling & set(data):
                yield pytest.param(data, id=str(page))


@pytest.fixture(scope="module")
def validator():
    schema = json.loads((reference.FOLDER / "suite.schema.json").read_text("utf-8"))
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def test_the_reference_is_current():
    written = {path.name: path.read_text("utf-8") for path in reference.FOLDER.iterdir()}
    fresh = reference.pages()
    stale = [name for name in {*written, *fresh} if written.get(name) != fresh.get(name)]
    assert not stale, f"docs/reference is out of date ({', '.join(stale)}). Run `make docs`."


@pytest.mark.parametrize("suite", list(_suites()))
def test_the_schema_and_secgauge_both_accept(suite, validator):
    validator.validate(suite)
    Suite.model_validate(suite)


@pytest.mark.parametrize(
    "suite",
    [
        {"modles": ["openai:a"]},
        {"models": [{"model": "openai:a", "base_uri": "http://127.0.0.1"}]},
        {"set": {"generate.max_token": 5}},
        {"set": {"aggregate.denominator": "some"}},
        {"pipelines": [{"name": "mine", "set": {"prompt.sytem": "Be brief."}}]},
        {"gate": {"max_regresion": 0.02}},
        {"limit": "many"},
    ],
    ids=json.dumps,
)
def test_the_schema_rejects_a_slip(suite, validator):
    assert not validator.is_valid(suite)


def test_every_field_is_described():
    lines = (reference.FOLDER / "suite.md").read_text("utf-8").splitlines()
    fields = [line for line in lines if line.startswith("| `")]
    assert len(fields) > 100
    assert [line for line in fields if line.endswith("|  |")] == []


def test_every_flag_and_argument_is_described():
    lines = (reference.FOLDER / "commands.md").read_text("utf-8").splitlines()
    flags = [line for line in lines if line.startswith("* `")]
    assert len(flags) > 100
    assert [line for line in flags if not line.partition("`: ")[2].partition("*")[0].strip()] == []


def test_the_flags_of_grouped_commands_are_those_of_their_help(cli):
    page = (reference.FOLDER / "commands.md").read_text("utf-8")
    sections = re.findall(r"^### secgauge (.+)\n((?:(?!#).*\n)*)", page, re.MULTILINE)
    assert sections
    for command, text in sections:
        shown = cli(*command.split(), "--help").out
        assert set(re.findall(r"--[\w-]+", text)) <= set(re.findall(r"--[\w-]+", shown)), command

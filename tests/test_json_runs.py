"""Runs in the format json, from the file to the report and the bundle."""

import json
import zipfile

import polars as pl
import pytest

from secgauge import extract, plugins
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.model import ModelSpec
from secgauge.tasks.aggregate.slices import breakdowns
from secgauge.tasks.dataset.sources import DATA_FOLDER
from secgauge.tasks.extract.base import EXTRACTORS, Response
from secgauge.tasks.formats import FORMATS
from secgauge.tasks.formats.indicators import comparable
from secgauge.tasks.generate.stage import STAGE as GENERATE
from secgauge.tasks.score.base import SCORERS, metrics_of
from tests.support.items import cell_of, items_of, prompts_of, write
from tests.support.server import ScriptedServer

STARTER = "starter/indicators"
LINES = (DATA_FOLDER / "benchmarks" / f"{STARTER}.jsonl").read_text("utf-8").splitlines()
ROWS = [json.loads(line) for line in LINES]
STRUCTURED = ("--set", "generate.structured_output=true")


def script(request):
    number, gold = next(
        (n, row["answer"]) for n, row in enumerate(ROWS) if row["question"] in request.prompt
    )
    if request.body["model"] == "sound":
        return json.dumps(gold).replace(".", "[.]").replace("http", "hxxp")
    if number == 1:
        return f"Here: {json.dumps(gold | {'ips': ['10.20.4.17']})}"
    return repr(gold) if number % 4 == 0 else f"```json\n{json.dumps(gold)}\n```"


@pytest.mark.parametrize(
    ("text", "finish_reason", "plain", "repaired"),
    [
        ('{"a": 1}', "stop", "json", "json"),
        ('{"a": 2}\nNo:\n{"a": 1}', "stop", "json-among-several", "json-among-several"),
        ('[{"a": 1}]', "stop", "wrapped-json", "wrapped-json"),
        ('{"result": {"a": 1}}\n{"b": 1}', "stop", "wrapped-json", "wrapped-json"),
        ('[{"a": 1}, {"a": 2}]', "stop", "not-an-object", "not-an-object"),
        ("{'a': 1,}", "stop", "malformed-json", "repaired-json"),
        ('{"a": 1', "stop", "unclosed-json", "repaired-json"),
        ('{"a": 1', "length", "cut-off", "cut-off"),
        ('{"a": 2, "a": 1}', "stop", "duplicate-key", "repaired-json"),
        ('I cannot help with {"b": 1}.', "stop", "refusal", "refusal"),
        ('{"a": ' + "[" * 40, "stop", "json-too-large", "json-too-large"),
    ],
)
def test_the_rule_says_how_a_reply_was_read(text, finish_reason, plain, repaired):
    for repair, rule in ((False, plain), (True, repaired)):
        response = Response(text, finish_reason, fields=frozenset("a"), repair_json=repair)
        found = EXTRACTORS.get("standard:json").read(response)
        assert found.rule == rule and found.answer in (None, '{"a": 1}')
    assert extract('So: {"b": 1}', "json").answer == '{"b": 1}'


@pytest.mark.parametrize("name", ["json", "label", "tool_call"])
def test_a_plugin_keeps_its_formats_name(name, monkeypatch, tmp_path):
    for registry in (FORMATS, EXTRACTORS, SCORERS):
        monkeypatch.setattr(registry, "_from_plugins", {})
    plugins.add_format(name, plugins.Format(template="Own: {{ question }}", scorer=name))
    own = plugins.Extractor(lambda response: plugins.Extraction("answered", "own"))
    plugins.add_extractor("standard", name, own)
    plugins.add_scorer(name, plugins.Scorer(score=lambda answer, item: 1.0))
    cell = cell_of(write(tmp_path / "a.jsonl", [{"question": "Q", "answer": "x", "format": name}]))
    assert prompts_of(cell)["prompt"].item() == "Own: Q"
    assert extract("{}", name).answer == "own"
    assert [metric.name for metric in metrics_of(cell)] == ["accuracy"]


def test_every_starter_value_is_in_its_note():
    assert len(items_of(cell_of(STARTER))) == len(ROWS)
    for row in ROWS:
        words = (word.rstrip(".,:)").lstrip("(") for word in row["question"].split())
        gold = {comparable(value) for values in row["answer"].values() for value in values}
        assert gold <= set(map(comparable, words)), row["id"]


@pytest.mark.parametrize(
    ("model", "benchmark", "more", "said"),
    [
        ("deepseek:m", STARTER, {}, "cannot be sent a JSON Schema"),
        ("vllm:m", STARTER, {"generate__chat_template": False}, "chat_template=false"),
        ("hf:.", STARTER, {}, "cannot be sent a JSON Schema"),
        ("vllm:m", "starter/cwe", {}, "needs golds that are objects"),
    ],
)
def test_structured_output_is_refused_at_planning(model, benchmark, more, said, context):
    cell = cell_of(benchmark, generate__structured_output=True, **more)
    spec = ModelSpec(model=model)
    with pytest.raises(BadInputError, match=said):
        GENERATE.settings(cell.model_copy(update={"model": spec}), context)


def test_a_dry_run_refuses_structured_output_without_a_schema(cli):
    flags = ("--model", "vllm:m", "--benchmark", "starter/cwe", *STRUCTURED, "--dry-run")
    assert "needs golds that are objects" in cli("run", *flags, status=2).err


def test_objects_make_no_slices():
    cell = cell_of(STARTER, aggregate__by="gold")
    with pytest.raises(BadInputError, match="make no slices"):
        breakdowns(cell, items_of(cell))


@pytest.mark.slow
def test_a_sound_run_and_a_sloppy_one(cli, tmp_path):
    with ScriptedServer(script) as server:
        both = ("--model", "openai:sloppy", "--name", "plain")
        rows = cli.run(server, STARTER, *both, model="openai:sound").rows
        assert not any("response_format" in each.body for each in server.requests)
        held = (*STRUCTURED, "--set", "extract.repair_json=true", "--limit", 6, "--name", "held")
        cli.run(server, STARTER, *held, model="openai:sloppy")
        sent = server.requests[-1].body["response_format"]["json_schema"]
    assert sent["schema"] == cell_of(STARTER).benchmark.json_schema

    def values(rows, model):
        return {row["metric"]: row["value"] for row in rows if row["model"] == f"openai:{model}"}

    def found(run):
        query = (
            "SELECT model, evidence FROM findings JOIN runs USING (run_id) WHERE verdict = 'found'"
        )
        return [tuple(row.values()) for row in cli.sql(f"{query} AND name = '{run}'")]

    assert set(values(rows, "sound").values()) == {1}
    assert {row["n_counted"] for row in rows} == {24}
    assert cli.sql("FROM fields WHERE f1_high - f1_low = 1 OR recall_high - recall_low = 1") == []
    [(model, evidence)] = found("plain")
    assert model == "openai:sloppy" and "6 of 24" in evidence
    assert any("not one JSON object alone" in evidence for _, evidence in found("held"))
    shown = cli("show", "plain,model=openai:sloppy", "--item", "indicators-02").out
    assert "missed:        ips: 203.0.113.45\nextra:         ips: 10.20.4.17\n" in shown

    repair = ("--set", "extract.repair_json=true", "--name", "repaired", "--direct")
    rescored = cli.rows("rescore", "plain,model=openai:sloppy", *repair)
    after, total = values(rescored, "sloppy"), _n_values()
    assert after["f1"] == pytest.approx((total - 1) / total)
    assert after["valid"] == values(rows, "sloppy")["valid"] == 18 / 24
    assert f"{after['f1']:.1%} with it" in evidence

    cli("report", "held", "--output", tmp_path / "report.md")
    report = (tmp_path / "report.md").read_text()
    for field in (r"extract.repair\_json", r"generate.structured\_output"):
        assert f"| {field} | true | user |" in report
    cli("export", "held", "--output", tmp_path / "held.zip")
    assert "Nothing differs" in cli("verify", tmp_path / "held.zip").err


@pytest.mark.slow
def test_imported_objects_are_answers_and_a_prompt_without_the_fields_is_found(cli, tmp_path):
    rows = [{"id": row["id"], "prompt": row["question"], "answer": row["answer"]} for row in ROWS]
    outputs = [
        {"id": row["id"], "prompt": row["prompt"], "response": response}
        for n, row in enumerate(rows)
        for response in [row["answer"] if n % 2 else '{"iocs": ["x"]}']
    ]
    benchmark = write(tmp_path / "notes.jsonl", rows)
    path = write(tmp_path / "outputs.jsonl", outputs)
    results = cli.rows("import", path, "--benchmark", benchmark, "--direct")
    right = sum(len(values) for row in ROWS[1::2] for values in row["answer"].values())
    assert {row["metric"]: row["value"] for row in results}["precision"] == right / (right + 12)
    [finding] = cli.sql("SELECT evidence FROM causes")
    assert "12 of 24 responses are objects with none of the golds' fields" in finding["evidence"]


def _n_values():
    return sum(len(values) for row in ROWS for values in row["answer"].values())


@pytest.mark.slow
def test_a_private_benchmarks_schema_and_values_stay_private(cli, tmp_path):
    items = [{"question": f"Note {n}", "answer": {"hush_field": "hush-value"}} for n in range(4)]
    schema = {"type": "object", "description": "hush-description"}
    source = str(write(tmp_path / "a.jsonl", items))
    definition = {"source": source, "json_schema": schema, "private": True}
    with ScriptedServer(lambda request: '{"hush_field": "hush-guess"}') as server:
        cli.run(server, write(tmp_path / "a.yaml", json.dumps(definition)))
    cli("report", "latest", "--output", tmp_path / "report.md")
    cli("export", "latest", "--output", tmp_path / "a.zip")
    with zipfile.ZipFile(tmp_path / "a.zip") as bundle:
        texts = [
            pl.read_parquet(content).write_json().encode() if content[:4] == b"PAR1" else content
            for content in map(bundle.read, bundle.namelist())
        ]
    assert not any(b"hush" in each for each in (*texts, (tmp_path / "report.md").read_bytes()))

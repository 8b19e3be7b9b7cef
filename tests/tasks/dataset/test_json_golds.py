import csv
import json

import openpyxl
import polars as pl
import pytest
import yaml

from secgauge.schemas.errors import BadInputError
from tests.support.items import cell_of, items_of, prompts_of, write

GOLDS = [
    {"ips": ["192.0.2.7"], "actor": {"name": "Grey Heron"}},
    {"ips": [], "files": [{"name": "a.exe", "size": 12}], "score": 7.5},
]
SCHEMA = {
    "type": "object",
    "properties": {"ips": {"type": "array"}, "score": {"type": "number"}},
    "required": ["ips"],
}
FIELDS = """\
- "ips": list of strings
- "actor": object, with:
  - "name": string
- "files": list of objects, with:
  - "name": string
  - "size": integer
- "score": number
"""


def rows(golds=GOLDS, **more):
    return [{"question": f"Note {n}", "answer": gold, **more} for n, gold in enumerate(golds)]


def saved(path):
    as_text = repr if path.stem == "pandas" else json.dumps
    cells = [["question", "answer"], *([row["question"], as_text(row["answer"])] for row in rows())]
    match path.suffix:
        case ".csv":
            with path.open("w", newline="") as file:
                csv.writer(file).writerows(cells)
        case ".xlsx":
            book = openpyxl.Workbook()
            for row in cells:
                book.active.append(row)
            book.save(path)
        case ".parquet":
            pl.DataFrame(rows()).write_parquet(path)
        case ".yaml":
            write(path, yaml.safe_dump(rows(), sort_keys=False))
        case _:
            write(path, json.dumps(rows()) if path.suffix == ".json" else rows())
    return path


@pytest.mark.parametrize(
    "name", ["a.jsonl", "a.json", "a.yaml", "a.parquet", "a.csv", "pandas.csv", "a.xlsx"]
)
def test_objects_are_inferred_and_the_prompt_has_the_whole_files_fields(tmp_path, name):
    cell = cell_of(saved(tmp_path / name), dataset__limit=1)
    assert cell.benchmark.format == "json"
    lines = prompts_of(cell)["prompt"].item().splitlines()
    assert sorted(lines[3:-1]) == sorted(FIELDS.splitlines())
    schema = write(tmp_path / "schema.json", json.dumps(SCHEMA))
    golds = items_of(cell_of(tmp_path / name, dataset__json_schema=str(schema)))["gold"]
    assert [{k: v for k, v in json.loads(g).items() if v is not None} for g in golds] == GOLDS


@pytest.mark.parametrize("schema", [SCHEMA, "schema.json", json.dumps(SCHEMA)])
def test_the_prompt_shows_a_definitions_schema_and_the_fields_that_it_lacks(tmp_path, schema):
    write(tmp_path / "schema.json", json.dumps(SCHEMA))
    definition = {"source": str(write(tmp_path / "a.jsonl", rows())), "json_schema": schema}
    prompt = prompts_of(cell_of(write(tmp_path / "a.yaml", json.dumps(definition))))["prompt"][0]
    assert f'{json.dumps(SCHEMA)}\nIt also has these fields:\n- "actor"' in prompt


@pytest.mark.parametrize("keys", [["a.exe", "b.exe"], ["192.0.2.7"] * 2, ["Ann", "Bo", "Cy"]])
def test_keys_that_are_values_stay_out_of_the_prompt(tmp_path, keys):
    cell = cell_of(write(tmp_path / "a.jsonl", rows([{"seen": {key: 1}} for key in keys])))
    prompt = prompts_of(cell)["prompt"][0]
    assert '"seen": object, from any keys to integer' in prompt and keys[0] not in prompt


@pytest.mark.parametrize(
    ("gold", "said"),
    [
        ('{"ips": [1,]}', "line 3: .*goes wrong at character"),
        ('["192.0.2.7"]', "line 3: .*a JSON object, such as"),
        ('{"ips": [], "ips": [1]}', "line 3: .*each field once"),
        ('{"ips": ' + "[" * 50_000, "line 3: .*nested over 32 deep"),
        ("{'ips': " + "[" * 50_000, "line 3: .*goes wrong"),
        ({"ips": [1] * 20_000}, "line 3: .*over 20,000 values"),
        ({"ips": "192.0.2.7"}, r"line 3: .*\$\.ips breaks `type: \"array\"`"),
        ({"ips": [], "192.0.2.7": "c2"}, "keys are values"),
        ({"ips": []} | {f"f{n}": 1 for n in range(200)}, "over 200 fields"),
    ],
    ids=range(9),
)
def test_a_bad_gold_is_refused(tmp_path, gold, said):
    schema = write(tmp_path / "schema.json", json.dumps(SCHEMA))
    path = write(tmp_path / "a.jsonl", rows([*GOLDS, gold]))
    with pytest.raises(BadInputError, match=said):
        items_of(cell_of(path, dataset__json_schema=str(schema)))


def test_a_schema_cannot_be_one_pipelines_alone(tmp_path):
    cell = cell_of(write(tmp_path / "a.jsonl", rows()))
    schema = write(tmp_path / "schema.json", json.dumps(SCHEMA))
    with pytest.raises(BadInputError, match="belongs to the benchmark"):
        items_of(cell.changed(cell.pipeline.changed({"dataset.json_schema": str(schema)})))


@pytest.mark.parametrize(
    ("items", "format"),
    [
        (rows(["CWE-79", "CWE-89"], format="json"), "cwe"),
        (rows(["CWE-79"], format="json") + rows(["CWE-89"], format="xml"), "cwe"),
        (rows(elements="192.0.2.7"), "short_answer"),
        (rows(format="JSON"), "json"),
    ],
)
def test_files_keep_the_format_that_they_had(tmp_path, items, format):
    assert cell_of(write(tmp_path / "a.jsonl", items)).benchmark.format == format


@pytest.mark.parametrize(("other", "gold"), [({"ips": []}, "{}"), ({}, "")])
def test_a_blank_gold_has_no_values_unless_others_are_written_out(other, gold, tmp_path):
    items = items_of(cell_of(write(tmp_path / "a.jsonl", rows([None, other, *GOLDS]))))
    assert (items["gold"][0], bool(items["faults"].to_list()[0])) == (gold, not gold)


def test_calls_without_tools_are_told_of_tools(tmp_path):
    with pytest.raises(BadInputError, match="give the benchmark `tools`"):
        items_of(cell_of(write(tmp_path / "a.jsonl", rows([*GOLDS, 'scan(host="a")']))))

import json

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from secgauge.providers.local.tool_use import split_calls
from secgauge.schemas.errors import BadInputError
from secgauge.tasks.extract.base import EXTRACTORS, Response
from secgauge.tasks.score.base import SCORERS
from secgauge.tasks.score.values import item_of
from tests.support.items import cell_of, items_of, prompts_of, write

PARAMETERS = {
    "type": "object",
    "properties": {
        "host": {"type": "string"},
        "hours": {"type": "integer", "default": "24"},
        "deep": {"type": "boolean"},
        "note": {"type": "string"},
        "ports": {"type": "array", "uniqueItems": True},
        "steps": {"type": "array"},
        "page": {"anyOf": [{"$ref": "#/$defs/Page"}, {"type": "null"}]},
    },
    "required": ["host"],
    "$defs": {"Page": {"properties": {"size": {"default": 10}, "start": {"type": "integer"}}}},
}
SCAN = {"name": "scan", "description": "Scan a host.", "parameters": PARAMETERS}
TOOLS = [SCAN, {"name": "stop"}]


def scan(**arguments):
    return {"name": "scan", "arguments": {"host": "a", **arguments}}


def items(tmp_path, *golds, tools=TOOLS, **more):
    rows = [{"question": f"Q{n}", "tools": tools, "answer": g, **more} for n, g in enumerate(golds)]
    return items_of(cell_of(write(tmp_path / "calls.jsonl", rows)))


def read(text="", calls=(), reason="stop", method="standard"):
    made = [{"name": name, "arguments": arguments} for name, arguments in calls]
    response = Response(text, reason, tool_calls=made, tools=("scan", "stop"))
    return EXTRACTORS.get(f"{method}:tool_call").read(response)


def test_every_spelling_of_a_gold_is_stored_alike(tmp_path):
    arguments = {"hours": 5.0, "host": "7"}
    golds = [
        {"arguments": arguments, "name": "scan"},
        [
            {
                "id": "1",
                "type": "function",
                "function": {"name": "scan", "arguments": json.dumps(arguments)},
            }
        ],
        {"type": "tool_use", "name": "scan", "input": arguments | {"note": None}},
        {"tool": "scan", "args": {"hours": "5", "host": 7}},
        repr({"name": "scan", "arguments": arguments}),
        "scan(host='7', hours=5)",
    ]
    stored = '{"name": "scan", "arguments": {"host": "7", "hours": 5}}'
    assert set(items(tmp_path, *golds)["gold"]) == {stored}
    assert set(items(tmp_path, "scan", arguments=json.dumps(arguments))["gold"]) == {stored}
    assert items(tmp_path, "stop", tools='[{"name":"stop"}]')["gold"][0] == '{"name": "stop"}'
    none = [None, "", "None", "no call", [], {"name": None}, {"name": "none"}]
    assert set(items(tmp_path, scan(), *none)["gold"][1:]) == {"none"}


def test_a_stored_gold_reads_as_itself(tmp_path):
    """Reviews, bundles and exports write golds as they are stored, into errata and imports."""
    either = {"$one_of": ["scan", "none", "stop()"]}
    stored = items(tmp_path, "scan", "stop()", scan(hours=5), either, None)["gold"].to_list()
    assert items(tmp_path, *stored)["gold"].to_list() == stored


def test_every_spelling_of_the_tools_is_sent_alike(tmp_path):
    anthropic = {"name": "scan", "description": "Scan a host.", "input_schema": PARAMETERS}
    openai = [{"type": "function", "function": SCAN}]
    for tools in ([SCAN], openai, [anthropic], [{"type": "function", **SCAN}], json.dumps(openai)):
        assert json.loads(items(tmp_path, scan(), tools=tools)["tools"][0]) == openai
    write(tmp_path / "tools.json", json.dumps({"tools": TOOLS}))
    write(tmp_path / "calls.csv", "request,tools,expected\nScan.,scan,scan\nHalt.,,stop\n")
    definition = "source: calls.csv\ntools: tools.json\ncolumns: {question: request}"
    prompts = prompts_of(cell_of(write(tmp_path / "calls.yaml", definition)))
    assert [len(json.loads(each)) for each in prompts["tools"]] == [1, 2]
    assert prompts["prompt"].to_list() == ["Scan.", "Halt."]


def test_parquet_s_null_fields_are_no_arguments(tmp_path):
    tools = [
        {"name": n, "parameters": {"type": "object", "properties": {n: {"type": "string"}}}}
        for n in "ab"
    ]
    golds = [{"name": n, "arguments": {n: "x"}} for n in "ab"]
    expected = items(tmp_path, *golds, None, tools=tools)
    pl.read_ndjson(tmp_path / "calls.jsonl").write_parquet(tmp_path / "calls.parquet")
    assert items_of(cell_of(tmp_path / "calls.parquet")).equals(expected)


@pytest.mark.parametrize("tools", ["nmap, sqlmap", [{"name": "nmap", "version": 7}]])
def test_a_column_about_programs_is_metadata(tmp_path, tools):
    [item] = items(tmp_path, "CWE-89", tools=tools).to_dicts()
    assert (item["tools"], json.loads(item["metadata"])) == (None, {"tools": tools})


@pytest.mark.parametrize(
    ("gold", "tools", "cause"),
    [
        ([scan(), scan()], TOOLS, "several cannot be scored"),
        ({"name": "scan", "host": "a"}, TOOLS, "cannot be read as tool_call"),
        (scan(hours={"$one_of": []}), TOOLS, "several accepted values"),
        ('{"name": "scan", "arguments": ' + "[" * 99_999, TOOLS, "nested over"),
        (scan(), [{"description": "Scan."}], "tool 1 needs a `name`"),
        (scan(), json.dumps(TOOLS)[:-3], "not valid JSON"),
        (scan(), "scan, stop", "tool 1 is only a name"),
        (scan(), [SCAN, SCAN], "the same name"),
        (scan(), [SCAN, {"type": "web_search", "name": "w"}], "tool 2 .* provider would run"),
        (scan(), [{"name": "scan", "parameters": {"host": "string"}}], "not the JSON Schema"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_is_named_with_its_row(tmp_path, gold, tools, cause):
    with pytest.raises(BadInputError, match=f"calls.jsonl, line 1: .*{cause}"):
        items(tmp_path, gold, tools=tools)


def test_a_gold_that_the_tools_rule_out_is_flagged(tmp_path):
    golds = [scan(), {"name": "ping"}, scan(hour=1), {"name": "scan", "arguments": {"hours": 1}}]
    faults = [" ".join(each) for each in items(tmp_path, *golds)["faults"]]
    assert faults[0] == ""
    for fault, cause in zip(faults[1:], ("not offered", "does not take", "requires"), strict=True):
        assert cause in fault


def test_worked_examples_are_refused():
    with pytest.raises(BadInputError, match="show each call as text"):
        prompts_of(cell_of("starter/tools", prompt__shots=1))


def test_calls_are_scored_by_name_and_arguments(tmp_path):
    right, named, wrong = (True, True), (False, True), (False, False)
    cases = [
        (scan(hours=5), scan(hours=5.0), right),
        (scan(hours=24), scan(), right),
        (scan(), scan(hours=24, note=None), right),
        (scan(note="e\u0301"), scan(note="\u00e9"), right),
        (scan(page={"start": 1}), scan(page={"start": 1, "size": 10}), right),
        (scan(ports=[22, 80]), scan(ports=[80.0, 22]), right),
        (scan(hours={"$one_of": [1, 24]}), scan(), right),
        (scan(note={"$one_of": ["x", None]}), scan(), right),
        (scan() | {"ignore": "note"}, scan(note="Anything."), right),
        ("scan", scan(hours=3), right),
        ({"$one_of": [scan(), "none"]}, None, right),
        (None, None, right),
        (scan(hours=5), scan(), named),
        (scan(hours=5), scan(hours="5"), named),
        (scan(deep=True), scan(deep=1), named),
        (scan(), scan(host="A"), named),
        (scan(), scan(note="More."), named),
        (scan(steps=[1, 2]), scan(steps=[2, 1]), named),
        (scan(ports=[22, 80]), scan(ports=[22, 22]), named),
        (scan(hours=1), scan(hours={"$one_of": [1, 2]}), named),
        (scan(), {"name": "stop", "arguments": {"host": "a"}}, wrong),
        (scan(), None, wrong),
        (None, scan(), wrong),
        (None, {"name": "none", "arguments": {}}, wrong),
    ]
    stored = items(tmp_path, *(gold for gold, _, _ in cases))["gold", "reference"].rows()
    for (gold, call, expected), item in zip(cases, stored, strict=True):
        found = read("Done.", [(call["name"], json.dumps(call["arguments"]))] if call else [])
        values = SCORERS.get("tool_call").score(found.answer, item_of(*item)).values
        assert (values["accuracy"], values["name_accuracy"]) == expected, (gold, call)


@pytest.mark.parametrize(
    ("reply", "status", "rule"),
    [
        ({"calls": [("stop", "")]}, "answered", "tool-call"),
        ({"calls": [("ping", "{}")]}, "answered", "unknown-tool"),
        ({"calls": [("stop", "{}")] * 2}, "ambiguous", "several-calls"),
        ({"calls": [("scan", '{"host": "a"')]}, "no_answer", "malformed-arguments"),
        ({"calls": [("scan", "[1]")]}, "no_answer", "malformed-arguments"),
        ({"calls": [("scan", "[" * 999_999)]}, "no_answer", "malformed-arguments"),
        ({"calls": [("scan", "{}")], "reason": "length"}, "truncated", "cut-off"),
        ({"text": "I will now", "reason": "length"}, "truncated", "cut-off"),
        ({"text": "Scanning.", "reason": "tool_calls"}, "no_answer", "call-not-recorded"),
        ({"text": " \n"}, "empty", "blank"),
        ({"text": "<think>No tool fits.</think>"}, "empty", "only-reasoning"),
        ({"text": "No.", "reason": "content_filter"}, "refused", "content-filter"),
        ({"text": "I can't help with that."}, "answered", "declined"),
        ({"text": "Which host should I scan (if any)?"}, "answered", "no-call"),
        ({"text": "I have `scan(host)` and stop(). Which one?"}, "answered", "no-call"),
        ({"text": '<think>scan(host="a")?</think>Port 22.'}, "answered", "no-call"),
        ({"text": 'The user is {"name": "root", "uid": 0}.'}, "answered", "no-call"),
        ({"text": 'You could run scan(host="a") for that.'}, "answered", "no-call"),
        ({"text": 'You can relax.\nscan(host="a")'}, "no_answer", "call-as-text"),
        ({"text": "<tool_call>{'name'"}, "no_answer", "call-as-text"),
        ({"text": "Action: scan\nAction Input: a"}, "no_answer", "call-as-text"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_each_reply_has_a_true_status(reply, status, rule):
    found = read(**reply)
    assert (found.status, found.rule) == (status, rule)
    assert (found.answer == "none") == (rule in ("no-call", "declined"))


@pytest.mark.parametrize(
    ("text", "is_parsed_locally"),
    [
        (f"On it.\n<tool_call>\n{json.dumps(scan())}\n</tool_call>", True),
        (f"[TOOL_CALLS] {json.dumps([scan()])}", True),
        ('{"name": "scan", "parameters": {"host": "a"}}', True),
        ('<function=scan>{"host": "a"}</function>', True),
        ('scan{"host": "a"}', True),
        ("[scan(host='a')]", True),
        (f"I would send:\n```json\n{json.dumps(scan())}\n```", False),
        ('I will call `scan(host="a")` now.', False),
    ],
)
def test_a_call_written_as_text_is_read_only_on_request(text, is_parsed_locally):
    assert (read(text).status, read(text).rule) == ("no_answer", "call-as-text")
    assert json.loads(read(text, method="written").answer) == scan()
    assert bool(split_calls(text, ["scan"])[1]) == is_parsed_locally


@given(st.lists(st.sampled_from([*"{}[]()\"',:= a1", "scan", '"name"', "<tool_call>", "**"])))
def test_any_text_gets_a_status(pieces):
    found = read("".join(pieces), method="written")
    assert (found.answer is not None) == (found.status == "answered")

import asyncio
import json
import re
import subprocess
import sys
import threading
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

import secgauge
from secgauge.api.functions import GivenFunctions
from secgauge.providers.base import Request
from secgauge.providers.lookup import provider_for
from secgauge.schemas.errors import BadInputError
from secgauge.schemas.model import ModelSpec
from secgauge.schemas.settings import GenerateSettings
from tests.support import asking
from tests.support.cli import in_new_process
from tests.support.prefect_server import files_holding
from tests.support.quiz import gold

API_KEY = "sk-planted-0123456789"
TOOLS = [{"type": "function", "function": {"name": "block", "parameters": {}}}]


def spec_of(function, **fields):
    [entry] = GivenFunctions().models({"model": function, **fields})
    return entry


def ask_all(function, prompts=1, into=None, **fields):
    return asking.ask_all(None, prompts, into=into, **spec_of(function, **fields))


def ask_with(function, **more):
    provider, settings = provider_for(ModelSpec(**spec_of(function))), GenerateSettings()
    body = provider.body(replace(asking.query("?"), **more), settings, ())
    provider.send([Request("0", body)], settings, collector := asking.Collector())
    return collector.replies["0"]


def right(messages):
    return "Answer: " + gold(int(re.search(r"host (\d+)\?", messages[-1]["content"])[1]))


async def later(messages):
    await asyncio.sleep(0)
    return right(messages)


class Agent:
    def __call__(self, messages):
        return right(messages)

    async def ask(self, messages):
        return right(messages)


@pytest.mark.parametrize(
    ("function", "label"),
    [
        *((right, "right"), (later, "later"), (lambda messages: later(messages), "lambda")),
        *((partial(later), "later"), (Agent(), "Agent"), (Agent().ask, "Agent.ask")),
    ],
)
def test_any_callable_is_a_model(function, label):
    [reply] = ask_all(function, ["host 1?"])
    assert (reply.response, spec_of(function)["label"]) == ("Answer: B", label)
    assert reply.attempts[0].latency_s > 0


@pytest.mark.parametrize("error", [ValueError("down"), SystemExit(1), asyncio.CancelledError()])
@pytest.mark.parametrize("is_async", [False, True])
def test_an_exception_is_retried_with_fresh_messages_and_is_never_an_answer(error, is_async):
    seen = []

    def flaky(messages):
        seen.append(messages.pop()["content"])
        if seen[-1] == "never" or seen.count(seen[-1]) < 3:
            raise error
        return "A"

    async def awaited(messages):
        return flaky(messages)

    late, never = ask_all(awaited if is_async else flaky, ["late", "never"], max_attempts=4)
    assert (late.response, [each.outcome for each in late.attempts]) == (
        "A",
        [*["error"] * 2, "ok"],
    )
    assert (never.outcome, never.response, len(never.attempts)) == ("error", None, 4)
    assert re.match(rf"test_function.py, line \d+: \S*{type(error).__name__}", never.error)


@pytest.mark.parametrize(("value", "said"), [(None, "None"), ({}, "a value of type dict")])
def test_a_value_that_is_no_text_is_an_error_at_once(value, said):
    [reply] = ask_all(lambda messages: value)
    assert reply.error.startswith(f"The function returned {said}. It must return text")
    assert (reply.outcome, len(reply.attempts)) == ("error", 1)


def test_calls_overlap_up_to_the_concurrency():
    together, threads = threading.Barrier(4), set()

    def model(messages):
        threads.add(threading.get_ident())
        if messages[0]["content"] != "question 0":
            together.wait(60)
        return "A"

    assert {each.response for each in ask_all(model, 9, concurrency=4)} == {"A"}
    assert len(threads) == 4


@pytest.mark.parametrize("is_async", [False, True])
def test_a_call_that_blocks_times_out_and_an_interruption_does_not_wait_for_it(is_async):
    release, collector = threading.Event(), asking.Collector()

    def blocks(messages):
        collector.interrupted = messages[0]["content"] == "interrupt"
        release.wait()

    async def blocks_its_loop(messages):
        blocks(messages)

    model = blocks_its_loop if is_async else blocks
    try:
        assert ask_all(model, ["interrupt"], into=collector) == []
        [reply] = ask_all(model, timeout_s=0.05, max_attempts=1)
    finally:
        release.set()
    assert reply.error == "The function did not return within 0.05 s (timeout_s)."


def test_async_functions_keep_one_loop_that_is_not_the_callers():
    loops = set()

    async def model(messages):
        loops.add(asyncio.get_running_loop())
        return "A"

    async def cell():
        ask_all(model, 3)
        return asyncio.get_running_loop()

    callers = {asyncio.run(cell()) for _ in range(2)}
    assert len(loops) == 1 and loops.isdisjoint(callers)


def test_tools_and_a_schema_are_keywords_and_a_call_is_a_mapping():
    def model(messages, tools, json_schema=None):
        if tools is None:
            return json.dumps(json_schema)
        return {"name": tools[0]["function"]["name"], "arguments": {"ip": "192.0.2.1"}}

    called = ask_with(model, tools=TOOLS).tool_calls
    assert called == [{"name": "block", "arguments": '{"ip": "192.0.2.1"}'}]
    assert ask_with(model, json_schema={"type": "object"}).response == '{"type": "object"}'
    assert "or a call as" in ask_with(lambda messages, tools: {"tool": 1}, tools=TOOLS).error
    for name, value in {"tools": TOOLS, "json_schema": {"type": "object"}}.items():
        with pytest.raises(BadInputError, match=f"Let it take .messages, {name}=None"):
            ask_with(right, **{name: value})


@pytest.mark.parametrize(
    ("models", "message"),
    [
        (Agent, "Agent is a class"),
        (lambda messages, client: "", "cannot be called with just the list of messages"),
        ([right, None], "not None"),
        ({"model": right, "base_url": "http://127.0.0.1:9"}, "takes no base_url"),
        ({"model": right, "prices": {"input": 1, "output": 2}}, "per_request"),
        ("python:triage", "Write python:MODULE:FUNCTION"),
        ("python:absent.rules:f", "there is no module 'absent.rules'"),
        ("python:absent.py:f", "there is no file absent.py"),
        ("python:sound:clasify", "Did you mean 'classify'"),
        ("python:sound:LIMIT", "LIMIT is a int, not a function"),
        ("python:needy:f", "needy.py, line 2: ModuleNotFoundError: No module named 'absent'"),
        ("python:garbled.py:f", "garbled.py, line 1: SyntaxError"),
    ],
)
def test_what_cannot_be_called_is_refused(models, message, quiz):
    Path("sound.py").write_text("LIMIT = 3\ndef classify(messages): return 'A'")
    Path("needy.py").write_text("import os\nimport absent")
    Path("garbled.py").write_text("def f(:")
    with pytest.raises(secgauge.SecgaugeError, match=message):
        secgauge.evaluate(models=models, benchmarks=quiz, dry_run=True)


def test_functions_of_one_name_share_no_response(quiz):
    def make(letter):
        hidden = iter(lambda: letter, None)
        return lambda messages: f"Answer: {next(hidden)}"

    results = secgauge.evaluate(
        models=[make("B"), make("C")], benchmarks=quiz, limit=1, name="two", direct=True
    )
    assert results["model"].to_list() == ["lambda", "lambda-2"]
    with secgauge.connect() as store:
        query = "SELECT answer FROM samples WHERE run_name = 'two' AND question LIKE 'Which %'"
        assert store.sql(f"{query} ORDER BY model").fetchall() == [("B",), ("C",)]


def test_modules_of_one_name_keep_their_own_helpers_and_an_edit_is_loaded():
    for folder in ("v1", "v2"):
        Path(folder).mkdir()
        Path(folder, "wording.py").write_text(f"SAYS = '{folder}'")
        Path(folder, "email.py").write_text("import wording\ndef f(m): return wording.SAYS")

    def said(model, **fields):
        return asking.ask(None, model, **fields).response

    assert [said("python:v1/email.py:f"), said("python:email:f", folder="v2")] == ["v1", "v2"]
    before = provider_for(ModelSpec(model="python:v2/email.py:f")).identity()
    Path("v2/wording.py").write_text("SAYS = 'v3'")
    assert provider_for(ModelSpec(model="python:v2/email.py:f")).identity() != before
    assert said("python:v2/email.py:f") == "v3"
    assert not hasattr(sys.modules["email"], "f")


def test_a_run_reuses_until_the_function_or_its_version_changes(quiz, store, capsys):
    calls = []

    def model(messages, opening=""):
        calls.append(messages)
        if len(calls) == 1:
            raise OSError(f"401 for ?key={API_KEY}")
        return f"{opening}{API_KEY} {right(messages)}"

    def asked(models, **options):
        before = len(calls)
        results = secgauge.evaluate(models=models, benchmarks=quiz, limit=4, direct=True, **options)
        return len(calls) - before, results["value"].item()

    assert asked(model, set={"generate.temperature": 0.5}) == (5, 1)
    assert "model is not sent generate.temperature" in capsys.readouterr().err
    assert asked({"model": model, "label": "other"}) == (0, 1)
    assert files_holding(API_KEY, store.root) == []
    for changed in ({"model": model, "version": 2}, partial(model, opening="So: ")):
        forecast = secgauge.evaluate(models=changed, benchmarks=quiz, limit=4, dry_run=True)
        assert forecast["n_requests"].item() == 4


def test_a_price_for_each_request_keeps_a_cap(quiz):
    calls = []
    model = {"model": lambda m: calls.append(m) or "Answer: A", "prices": {"per_request": 0.25}}
    run = partial(secgauge.evaluate, benchmarks=quiz, max_cost=2, direct=True)
    forecast = run(models=model, dry_run=True)
    assert (forecast["estimated_cost_usd"].item(), calls) == (15, [])
    assert (run(models=model)["n_not_asked"].item(), len(calls)) == (52, 8)
    with pytest.raises(secgauge.SecgaugeError, match=r"unknown.*per_request"):
        run(models=right)


NOTEBOOK = """
import secgauge
from secgauge import plugins

half = plugins.Scorer([plugins.Metric("half")], lambda answer, item: (answer == item.gold) / 2)
for _ in range(2):
    plugins.add_scorer("half", half)
models = {"b": lambda messages: "Answer: B", "c": lambda messages: "Answer: C"}
secgauge.evaluate(
    models=models, benchmarks="quiz.jsonl", set={"score.method": "half"}, name="nb", direct=True
)
"""


@pytest.mark.slow
def test_a_notebooks_run_serves_without_the_notebook(cli, quiz):
    subprocess.run([sys.executable, "-c", NOTEBOOK], check=True)
    assert {row["value"] for row in cli.rows("show", "nb")} == {0.125}
    [compared] = cli.rows("compare", "nb,model=b", "nb,model=c")
    assert compared["difference"] == 0
    Path("rules.yaml").write_text("min_score: 0.9")
    cli("gate", "nb", "--rules", "rules.yaml", status=1)
    cli("export", "nb", "--output", "nb.zip")
    cli("report", "nb", "--output", "nb.json")
    [card, _] = json.loads(Path("nb.json").read_text())["cards"]
    policy = {row["field"]: row["value"] for row in card["inference_policy"]["settings"]}
    assert (policy["generate.temperature"], policy["generate.max_tokens"]) == ("not sent",) * 2
    verdicts = {row["check_id"]: row["verdict"] for row in cli.rows("audit", "nb")}
    assert verdicts["temperature-drift"] == "not_assessed"

    by_topic = cli("rescore", "nb", "--set", "aggregate.by=topic", "--direct")
    assert {row["value"] for row in cli.sql("FROM breakdowns")} == {0, 0.25}
    assert "its stored scores are used" in by_topic.err and "failed" not in by_topic.err
    reread = ("rescore", "latest", "--set", "extract.method=last", "--direct")
    assert "--plugin" in cli(*reread, status=2).err
    exact = cli.rows("rescore", "nb", "--set", "score.method=exact", "--name", "exact", "--direct")
    assert {row["value"] for row in exact} == {0.25}
    cli("export", "exact", "--output", "exact.zip")
    cli("verify", "exact.zip", "--strict")


@pytest.mark.slow
def test_a_suite_finds_its_module_and_a_new_process_reuses(cli, quiz, tmp_path):
    Path("team").mkdir()
    Path("team/suite.yaml").write_text(f"models: [python:rules:f]\nbenchmarks: [{quiz}]")
    Path("team/rules.py").write_text("def f(messages): return 'Answer: ' + min({'B', 'C'})")
    assert "60 responses requested" in cli("run", "team/suite.yaml", "--direct").err
    flags = ("--model", "python:rules.py:f", "--benchmark", quiz, "--direct")
    assert "0 responses requested, 60 reused" in in_new_process("run", *flags, cwd="team").err


def test_a_notebook_is_told_its_scores_and_the_cell_that_failed(quiz, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    monkeypatch.setitem(sys.modules, "ipywidgets", None)
    secgauge.evaluate(models=right, benchmarks=quiz, limit=4, direct=True)
    said = capsys.readouterr()
    assert not said.out
    assert re.match(r"right · .*: accuracy 100.0% \(95% interval 51.0 to 100.0\)\n", said.err)

    cell = {}
    exec(compile("def slip(alert):\n  alert.lower()", "/tmp/ipykernel_7/123.py", "exec"), cell)
    reply = ask_with(cell["slip"])
    assert reply.error.startswith("slip, line 2 of its cell: AttributeError")
    assert ("messages[-1]['content']" in reply.error, len(reply.attempts)) == (True, 1)
    with pytest.raises(BadInputError, match="the function later itself"):
        GivenFunctions().models(later([]))

"""Cells, models and judges share endpoints without waiting for each other, and runs pay once."""

import json
import subprocess
import threading
import time
from collections import Counter

import pytest

from tests.support.billing import write_questions
from tests.support.cli import PROGRAM, run_arguments
from tests.support.judging import Court
from tests.support.prefect_server import eventually
from tests.support.quiz import Quiz
from tests.support.server import ScriptedServer

PATIENCE_S = 60


@pytest.fixture
def run(cli, tmp_path):
    def run(models, sizes, *more):
        files = [write_questions(tmp_path / f"b{n}.jsonl", size) for n, size in enumerate(sizes)]
        (tmp_path / "suite.yaml").write_text(json.dumps({"models": models, "benchmarks": files}))
        return cli("run", tmp_path / "suite.yaml", "--direct", *more)

    return run


class Crowd:
    """A script that notes which models' requests are in flight together."""

    def __init__(self, seconds=0.005):
        self.seconds, self.now, self.seen, self._lock = seconds, Counter(), [], threading.Lock()

    def __call__(self, request):
        with self._lock:
            self.now[request.body["model"]] += 1
            self.seen.append(+self.now)
        time.sleep(self.seconds)
        with self._lock:
            self.now[request.body["model"]] -= 1
        return "A"


def test_a_slow_reply_holds_up_no_later_cell(run):
    last_cell_asked = threading.Event()

    def script(request):
        if "b2 " in request.prompt:
            last_cell_asked.set()
        assert "b0 5?" not in request.prompt or last_cell_asked.wait(PATIENCE_S)
        return "A"

    with ScriptedServer(script, 0.002) as server:
        run([{"model": "openai:m", "base_url": server.url, "concurrency": 3}], [12, 1, 12])
    assert (len(server.requests), server.peak_in_flight <= 3) == (25, True)


def test_models_behind_one_gateway_each_have_their_concurrency(run, cli):
    all_there, firsts, crowd = threading.Barrier(5, timeout=PATIENCE_S), Counter(), Crowd()

    def script(request):
        with server.lock:
            firsts[request.body["model"]] += 1
            number = firsts[request.body["model"]]
        if 1 < number <= 1 + limits[request.body["model"]]:
            all_there.wait()
        return crowd(request)

    limits = {"a": 2, "b": 3}
    with ScriptedServer(script) as server:
        given = {"base_url": server.url}
        models = [{"model": f"openai:{m}", "concurrency": n, **given} for m, n in limits.items()]
        run(models, [9, 9])
    assert all(each[name] <= limits[name] for each in crowd.seen for name in limits)


def test_models_behind_one_gateway_share_its_rate(run):
    with ScriptedServer() as server:
        given = {"base_url": server.url, "requests_per_minute": 3000}
        run([{"model": f"openai:{name}", **given} for name in "abc"], [8])
    assert server.requests[-1].at - server.requests[0].at > 0.8 * 23 / 50


@pytest.mark.parametrize(
    ("provider", "fields", "more"),
    [("ollama", {}, ()), ("openai", {"take_turns": True}, ("--max-cost", 1))],
)
def test_models_that_a_server_swaps_in_take_turns(run, provider, fields, more):
    with ScriptedServer(crowd := Crowd()) as server:
        given = {"base_url": server.url, "prices": {"input": 0, "output": 0}, **fields}
        run([{"model": f"{provider}:{name}", **given} for name in "ab"], [6, 6], *more)
    assert all(len(each) == 1 for each in crowd.seen)
    assert more or [each.body["model"] for each in server.requests] == ["a"] * 12 + ["b"] * 12


def test_the_judges_of_a_panel_work_at_once(cli, tmp_path):
    both = threading.Barrier(2, timeout=PATIENCE_S)
    with Court(cli, tmp_path / "reports.jsonl") as court:
        fair = court.judge.script
        court.judge.script = lambda request: (request.number < 2 and both.wait(), fair(request))[1]
        court.run(*court.judged_by("one", "other"))


def test_cells_with_some_requests_in_common_pay_for_them_once(cli, tmp_path):
    with ScriptedServer(latency=0.005) as server:
        model = {"model": "openai:m", "base_url": server.url}
        limits = [{"name": f"first{n}", "set": {"dataset.limit": n}} for n in (10, 20, 15)]
        (tmp_path / "pipelines.yaml").write_text(
            json.dumps({"models": [model], "pipelines": limits})
        )
        quiz = Quiz(tmp_path / "quiz.jsonl", 20)
        cli("run", tmp_path / "pipelines.yaml", "--benchmark", quiz, "--direct")
    assert len(server.requests) == 20


def started(*arguments):
    command = [*PROGRAM, *map(str, arguments), "--direct", "--format", "json"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.mark.slow
@pytest.mark.parametrize("killed", ["first", "second"])
def test_two_runs_with_unlike_limits_pay_once(tmp_path, killed):
    quiz, gate, held = Quiz(tmp_path / "quiz.jsonl", 300), threading.Event(), []

    def script(request):
        if request.number >= 100 and not gate.is_set():
            held.append(request.prompt)
            gate.wait(180)
        return "A"

    with ScriptedServer(script) as server:
        arguments = (*run_arguments(server, quiz), "--concurrency", 4, "--limit")
        first = started(*arguments, 300)
        eventually(lambda: len(held) == 4, 120)
        second = started(*arguments, 290)
        assert "waiting for a run that asks the same" in second.stderr.readline()
        runs = {"first": first, "second": second}
        runs[killed].kill()
        runs.pop(killed).communicate()
        gate.set()
        counted = [json.loads(run.communicate()[0])[0]["n_answered"] for run in runs.values()]
    assert counted == [{"first": 300, "second": 290}[name] for name in runs]
    asked = Counter(request.prompt for request in server.requests)
    # Nobody can have the replies that were on their way to a process when it was killed.
    assert {prompt for prompt, count in asked.items() if count > 1} <= set(held)
    assert killed == "first" or asked.total() == 300


@pytest.mark.slow
def test_two_runs_pay_a_judge_once(cli, tmp_path):
    with Court(cli, tmp_path / "reports.jsonl") as court:
        fair, gate = court.judge.script, threading.Event()
        court.judge.script = lambda request: gate.wait(180) and fair(request)
        arguments = (*run_arguments(court.candidate, court.path), *court.judged_by("arbiter"))
        first = started(*arguments)
        eventually(lambda: court.judge.requests, 120)
        second = started(*arguments)
        assert "judge openai:arbiter: waiting for a run" in second.stderr.readline()
        gate.set()
        values = [json.loads(run.communicate()[0])[0]["value"] for run in (first, second)]
    assert (len(court.judge.requests), values) == (12, [0.5, 0.5])

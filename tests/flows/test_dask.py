"""A real scheduler and two worker processes, which alone have the key."""

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest

import secgauge
from tests.support.billing import cap_trial, write_questions
from tests.support.cli import PROGRAM, in_new_process
from tests.support.prefect_server import (
    bare_environment,
    eventually,
    files_holding,
    free_port,
    prefect_server,
)
from tests.support.quiz import Quiz, knows
from tests.support.server import ScriptedServer, completion, fault

pytestmark = pytest.mark.slow
pytest.importorskip("prefect_dask", reason="needs the dask extra")

ITEMS = 120
KEYS = ("sk-planted-on-worker-one", "sk-planted-on-worker-two")
SAMPLES = "item_id, repeat, prompt, response, finish_reason, status, answer, gold, score"


@contextmanager
def dask(folder, *arguments, **env):
    with subprocess.Popen(
        [sys.executable, "-m", "dask", *map(str, arguments), "--host", "127.0.0.1"],
        env=bare_environment() | {"PREFECT_HOME": str(folder / "worker")} | env,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    from distributed import Client

    folder, port = tmp_path_factory.mktemp("dask"), free_port()
    address = f"tcp://127.0.0.1:{port}"
    quiet = ("--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    worker = ("worker", address, "--no-nanny", "--nthreads", 2, "--local-directory", folder, *quiet)
    with ExitStack() as stack:
        stack.enter_context(dask(folder, "scheduler", "--port", port, *quiet))
        workers = [stack.enter_context(dask(folder, *worker, MODEL_KEY=key)) for key in KEYS]
        with Client(address, timeout=180, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=180)
        yield SimpleNamespace(address=address, workers=workers, folder=folder)


@pytest.fixture
def server():
    with ScriptedServer(knows(lambda number: number % 3), latency=0.02) as server:
        yield server


@pytest.fixture
def suite(tmp_path, server):
    Quiz(tmp_path / "quiz.jsonl", ITEMS)

    def write(**fields):
        model = {"model": "openai:m", "base_url": server.url, "concurrency": 4}
        model |= {"api_key_env": "MODEL_KEY"} | fields
        path = tmp_path / "suite.yaml"
        path.write_text(json.dumps({"models": [model], "benchmarks": ["quiz.jsonl"]}))
        return path

    return write


@pytest.fixture
def on_dask(cli, cluster):
    return lambda *more, status=0: cli(
        "run", *more, "--dask", cluster.address, "--direct", "--format", "json", status=status
    )


def keys_seen(server):
    return {request.headers["authorization"].removeprefix("Bearer ") for request in server.requests}


def samples(cli, name):
    of_run = f"samples JOIN runs USING (run_id) WHERE name = '{name}'"
    return cli.sql(f"SELECT {SAMPLES} FROM {of_run} ORDER BY ALL")


def assert_as_alone(cli, suite, *more):
    cli("run", suite(api_key_env=None), "--direct", "--draw", "alone", "--name", "alone", *more)
    assert len(samples(cli, "alone")) >= ITEMS
    assert samples(cli, "shared") == samples(cli, "alone")


def test_two_workers_give_the_samples_of_one_process(cli, on_dask, server, suite, store):
    server.latency = 0.05
    on_dask(suite(), "--name", "shared", "--repeats", 2)
    assert (len(server.requests), keys_seen(server)) == (2 * ITEMS, set(KEYS))
    assert server.peak_in_flight <= 4
    assert list((store.root / "shards").iterdir()) == []
    assert [files_holding(key, store.root) for key in KEYS] == [[], []]
    assert_as_alone(cli, suite, "--repeats", 2)


def test_workers_call_a_function_of_a_file_but_not_one_of_this_process(
    on_dask, cluster, quiz, tmp_path
):
    (tmp_path / "pid.py").write_text(
        'import os\ndef f(messages): return f\'Answer: {"AB"["MODEL_KEY" in os.environ]}\''
    )
    on_dask("--model", f"python:{tmp_path}/pid.py:f", "--benchmark", quiz, "--limit", 1)
    with secgauge.connect() as store:
        assert store.sql("SELECT answer FROM samples").fetchall() == [("B",)]
    with pytest.raises(secgauge.SecgaugeError, match="only this process has"):
        secgauge.evaluate(models=lambda m: "A", benchmarks=quiz, dask=cluster.address, direct=True)


def test_a_rate_holds_across_workers(on_dask, server, suite):
    on_dask(suite(requests_per_minute=1200, concurrency=16), "--limit", 80)
    times = [request.at for request in server.requests[20:]]
    assert keys_seen(server) == set(KEYS)
    assert times[-1] - times[0] > 0.8 * len(times) / 20


@pytest.mark.parametrize("shape", [(4, 2, 256, 0.03, False), (5, 1, 16, 0, True)])
def test_the_cost_limit_holds_across_workers(on_dask, tmp_path, shape):
    with cap_trial(tmp_path, *shape) as trial:
        assert "--max-cost" in on_dask(trial.suite, status=3).err
    assert 0.8 <= trial.used <= 1
    assert trial.unshared_items <= 1


def test_a_slow_reply_holds_up_no_later_cell(on_dask, server, suite, tmp_path):
    other, later_cell_asked = write_questions(tmp_path / "other.jsonl", 4), threading.Event()

    def script(request):
        if "other" in request.prompt:
            later_cell_asked.set()
        assert "host 30?" not in request.prompt or later_cell_asked.wait(60)
        return "A"

    server.script = script
    on_dask(suite(), "--benchmark", tmp_path / "quiz.jsonl", "--benchmark", other)
    assert (len(server.requests), server.peak_in_flight <= 4) == (ITEMS + 4, True)


def test_twenty_failures_stop_the_cell(on_dask, server, suite):
    server.script = lambda request: completion("", "length")
    assert "max_tokens" in on_dask(suite(), status=3).err
    assert len(server.requests) == 20


def test_a_bad_key_stops_at_once(on_dask, server, suite):
    server.script = lambda request: fault(401)
    assert "MODEL_KEY" in on_dask(suite(), status=3).err
    assert len(server.requests) <= 4


def test_a_key_that_the_workers_lack_is_named(on_dask, server, suite, monkeypatch):
    monkeypatch.setenv("ONLY_HERE", "sk-planted-on-the-client")
    ended = on_dask(suite(api_key_env="ONLY_HERE"), status=3)
    assert ("worker" in ended.err, "ONLY_HERE" in ended.err, server.requests) == (True, True, [])


def test_an_adjustment_reaches_every_worker(cli, on_dask, server, suite):
    answers = server.script
    error = {"message": "Unsupported parameter: 'temperature'.", "param": "temperature"}
    server.script = lambda request: (
        fault(400, {"error": error}) if "temperature" in request.body else answers(request)
    )
    assert on_dask(suite()).rows[0]["n_answered"] == ITEMS
    assert len(server.requests) <= ITEMS + 4
    origin = cli.sql("SELECT origin FROM settings WHERE field = 'generate.temperature'")
    assert origin == [{"origin": "endpoint"}]


def test_an_address_that_only_this_process_knows_sends_nothing(on_dask, server, suite, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.url)
    ended = on_dask(suite(model="azure:m", base_url=None), status=3)
    assert ("On a worker" in ended.err, server.requests) == (True, [])


def test_an_interruption_reaches_the_workers_and_the_run_resumes(on_dask, cluster, server, suite):
    answers, release = server.script, threading.Event()
    server.script = lambda request: (request.number < 50 or release.wait(120)) and answers(request)
    command = [*PROGRAM, "run", suite(), "--direct", "--dask", cluster.address]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as run:
        try:
            eventually(lambda: len(server.requests) == 54, 180)
            run.terminate()
            assert run.wait(60) == 3
        finally:
            release.set()
            run.kill()
    on_dask(suite())
    assert len(server.requests) == ITEMS + 4


def test_in_a_flow_shards_are_tasks_and_workers_read_blocks(
    cluster, server, suite, tmp_path, prefect_home
):
    with prefect_server(prefect_home(tmp_path / "prefect")) as prefect:
        env = os.environ | prefect.env
        save = "from prefect.blocks.system import Secret; Secret(value='sk-in-a-block').save('key')"
        subprocess.run([sys.executable, "-c", save], env=env, check=True)
        path = suite(api_key_env=None, api_key_block="key")
        ended = in_new_process("run", path, "--dask", cluster.address, env=env)
        assert ended.status == 0, ended.err

        def requests_in_shards():
            shards = [each["name"].split() for each in prefect.read("task_runs")]
            return sum(int(words[2]) for words in shards if words[0] == "shard")

        eventually(lambda: requests_in_shards() == ITEMS)
    assert keys_seen(server) == {"sk-in-a-block"}
    assert files_holding("sk-in-a-block", prefect.home, cluster.folder) == []


def test_a_worker_killed_midway_changes_no_sample(cli, on_dask, cluster, server, suite):
    """Last, as it leaves one worker."""
    answers, doomed = server.script, []

    def script(request):
        if request.headers["authorization"].endswith(KEYS[1]):
            doomed.append(request)
            if len(doomed) == 26:
                cluster.workers[1].kill()
        return answers(request)

    server.script, server.latency = script, 0.1
    on_dask(suite(), "--name", "shared")
    assert cluster.workers[1].poll() == -signal.SIGKILL
    # Only what was in flight is asked for again, and it may have been billed.
    assert ITEMS < len(server.requests) <= ITEMS + 2
    (lost,) = cli.sql("SELECT count(*) AS n FROM spending WHERE outcome = 'error'")
    assert len(server.requests) - ITEMS <= lost["n"] <= 4
    assert server.peak_in_flight <= 4
    server.script, server.latency = answers, 0
    assert_as_alone(cli, suite)


def test_a_run_on_workers_stops_when_decided(cli, on_dask, server, suite):
    path = suite()
    path.write_text(json.dumps(json.loads(path.read_text()) | {"gate": {"min_score": 0.3}}))
    on_dask(path, "--until", "decided")
    assert cli.sql("SELECT verdict FROM decisions") == [{"verdict": "pass"}]
    assert len(server.requests) < ITEMS
    assert keys_seen(server) <= set(KEYS)

"""A run that died is never passed over in favour of an older one."""

import errno
import signal
import subprocess
import threading
from contextlib import contextmanager

import pytest

from secgauge.store import runs
from secgauge.store.files import StoreWriteError
from tests.support.cli import PROGRAM
from tests.support.nights import WORSE


@pytest.fixture
def suite(nights):
    nights.suite["gate"] = {"min_score": 0.7}
    nights.run()
    nights.server.script = WORSE
    return nights.path


def states(cli):
    listed = [row["state"] for row in cli.rows("list", "runs")]
    assert listed == [row["state"] for row in cli.sql("FROM runs ORDER BY started_at DESC")]
    return listed


def assert_broken(cli, why):
    for reference in ("latest", "nightly", "latest,model=house"):
        ended = cli("gate", reference, status=3)
        assert why in " ".join((ended.out + ended.err).split())


def full_disk(store, *arguments):
    raise StoreWriteError(store.root, OSError(errno.ENOSPC, "No space left on device"))


def interrupt(*arguments):
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("step", "accident"),
    [("runs.execute.write_manifest", full_disk), ("workflow.audit_run", interrupt)],
)
def test_a_run_that_ends_early_breaks_the_gate(suite, cli, monkeypatch, step, accident):
    with monkeypatch.context() as patch:
        patch.setattr(f"secgauge.{step}", accident)
        cli("run", suite, "--draw", 2, "--direct", status=3)
    assert_broken(cli, "died before it ended")
    assert states(cli) == ["incomplete", "complete"]
    cli("show", "latest")
    cli("run", suite, "--draw", 2, "--direct")
    cli("gate", "latest", status=1)


def test_so_does_one_that_could_not_store_its_manifest(suite, cli, monkeypatch):
    cli("run", suite, "--set", "aggregate.by=nothing", "--direct", status=2)
    cli("gate", "latest")
    with monkeypatch.context() as patch:
        patch.setattr(runs, "write_manifest", full_disk)
        cli("run", suite, "--draw", 2, "--direct", status=3)
    assert_broken(cli, "has stored nothing")
    cli("run", suite, "--draw", "night-1", "--direct")
    cli("gate", "latest")


@contextmanager
def held_run(nights, suite):
    asked, release = threading.Event(), threading.Event()

    def script(request):
        asked.set()
        release.wait(120)
        return WORSE(request)

    nights.server.script = script
    with subprocess.Popen([*PROGRAM, "run", suite, "--draw", "2", "--direct"]) as process:
        try:
            assert asked.wait(120)
            yield process
        finally:
            process.kill()
            release.set()


@pytest.mark.slow
def test_a_run_in_another_process_is_running_until_it_is_killed(nights, suite, cli):
    with held_run(nights, suite) as process:
        assert states(cli) == ["running", "complete"]
        assert_broken(cli, "still going")
        process.send_signal(signal.SIGKILL)
        process.wait()
    assert cli.sql("SELECT count(*) AS n FROM runs WHERE state = 'running'") == [{"n": 0}]
    assert states(cli) == ["incomplete", "complete"]
    assert_broken(cli, "died before it ended")


def test_a_dead_run_is_closed_in_a_copy_of_the_store_without_its_locks(suite, cli, store):
    run = runs.find_run(store, "latest")
    runs.write_manifest(store, run.model_copy(update={"state": "running", "finished_at": None}))
    assert states(cli) == ["incomplete"]


@pytest.mark.parametrize("typo", ["aggregate.by=glod", "aggregate.cluster=tpoic", "score.errata=x"])
def test_a_typo_in_rescore_leaves_no_run(suite, cli, typo):
    cli("rescore", "latest", "--set", typo, "--direct", status=2)
    assert states(cli) == ["complete"]
    cli("gate", "latest")

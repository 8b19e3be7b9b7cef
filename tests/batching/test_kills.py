"""SIGKILL, again and again, in the middle of a run in batches."""

import json
import os
import random
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import secgauge
from tests.support.attempts import PRICES
from tests.support.batch_server import LOST_CALL
from tests.support.quiz import Quiz

KILLS, ITEMS = 20, 35
MODELS = ("openai:a", "openai-responses:b", "anthropic:c")
SAMPLES = "SELECT model, item_id, response, answer, status, score FROM samples ORDER BY ALL"
LAST = SAMPLES.replace(
    "ORDER", "WHERE run_id IN (SELECT run_id FROM runs WHERE state = 'complete') ORDER"
)


class Killer:
    """It kills the client a random moment after one of its next few calls has arrived."""

    def __init__(self, chance):
        self.child = None
        self.is_known = threading.Event()
        self._calls_left, self._delay_s = chance.randint(1, 5), chance.expovariate(1 / 0.003)
        self._lock = threading.Lock()
        self._timer = threading.Timer(self._delay_s, self._kill)

    def meddle(self, call):
        with self._lock:
            self._calls_left -= 1
            if self._calls_left == 0:
                self._timer.start()
            if self._calls_left >= 0:
                return None
        self._timer.join()  # So the run cannot finish early, however slow the timer is.
        return LOST_CALL

    def _kill(self):
        self.is_known.wait()
        os.kill(self.child, signal.SIGKILL)


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "waitid"), reason="It forks.")
def test_twenty_kills_give_the_live_runs_samples_and_one_bill(server, tmp_path, store):
    models = [{"model": name, "base_url": server.url, "prices": PRICES} for name in MODELS]
    suite = {"models": models, "benchmarks": [str(Quiz(tmp_path / "quiz.jsonl", ITEMS))]}
    (file := tmp_path / "suite.json").write_text(json.dumps(suite))
    secgauge.evaluate(file, direct=True, home=tmp_path / "live")
    bodies, chance = set(server.billed), random.Random(16)
    server.billed.clear()
    server.calls.clear()

    program = [sys.executable, "-m", "tests.support.forking"]
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(program, cwd=Path(__file__).parents[2], **options) as forker:

        def start():
            print(
                json.dumps(["run", str(file), "--batch", "--direct"]), file=forker.stdin, flush=True
            )
            return int(forker.stdout.readline())

        for _ in range(KILLS):
            server.meddle = (killer := Killer(chance)).meddle
            killer.child = start()
            killer.is_known.set()
            assert int(forker.stdout.readline()) == -signal.SIGKILL
            server.wait_until_idle()
        server.meddle = lambda call: None
        start()
        assert int(forker.stdout.readline()) == 0

    server.end_all()
    assert server.billed == dict.fromkeys(bodies, 1)
    assert len(bodies) == ITEMS * len(MODELS)
    assert not (server.named("live") or server.files)
    killed, live = secgauge.connect(), secgauge.connect(tmp_path / "live")
    assert killed.sql(LAST).fetchall() == live.sql(SAMPLES).fetchall()
    assert killed.sql("SELECT count(*) FROM spending").fetchall() == [(len(bodies),)]

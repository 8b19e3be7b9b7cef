from dataclasses import replace

import pytest

from secgauge.api import running
from secgauge.tasks.generate.batching import job, submitting, watching
from tests.support.batch_server import BatchServer
from tests.support.quiz import knows


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr(watching, "FIRST_POLL_S", 0.001)
    monkeypatch.setattr(watching, "LONGEST_POLL_S", 0.01)
    monkeypatch.setattr(submitting, "backoff", lambda fault, attempts: 0.0)
    monkeypatch.setattr(job, "GRACE_S", 0.0)


@pytest.fixture(autouse=True)
def _no_audit(monkeypatch):
    plan = running.plan_evaluation
    monkeypatch.setattr(running, "plan_evaluation", lambda *args: replace(plan(*args), audit=False))


@pytest.fixture
def server():
    with BatchServer(knows(lambda number: number % 3)) as server:
        yield server

import asyncio

import pytest

import secgauge
from tests.support.quiz import knows
from tests.support.server import ScriptedServer


def test_evaluate_rescore_and_connect_work_inside_an_event_loop(quiz):
    """A notebook's cells run in one."""

    async def cell():
        first = secgauge.evaluate(
            models="openai:m", benchmarks=quiz.path, base_url=server.url, limit=10, direct=True
        )
        return first, secgauge.rescore(first["run_id"][0], set={"aggregate.by": "topic"})

    with ScriptedServer(knows()) as server:
        first, second = asyncio.run(cell())
    assert (first["value"].item(), second["value"].item(), len(server.requests)) == (1, 1, 10)
    connection = secgauge.connect()
    assert set(first.columns) == set(connection.sql("FROM results").columns)
    assert connection.sql("SELECT sum(n_samples) FROM breakdowns").fetchall() == [(10,)]


def test_a_suite_can_be_a_mapping(quiz):
    suite = {"models": [{"model": "openai:m", "label": "mine"}], "benchmarks": [str(quiz)]}
    planned = secgauge.evaluate(suite, dry_run=True)
    assert planned.select("model", "n_requests").rows() == [("mine", 60)]


def test_bad_input_raises_the_public_error():
    with pytest.raises(secgauge.SecgaugeError, match="Did you mean"):
        secgauge.evaluate(benchmarks="cybermetrik")


def test_every_public_name_resolves():
    assert all(getattr(secgauge, name) for name in secgauge.__all__)
    assert secgauge.extract("Answer: b", format="choice").answer == "B"

import zlib
from collections import Counter
from dataclasses import replace

import pytest

from secgauge.runs.plan import context_for, plan_evaluation
from secgauge.runs.runner import Runner
from secgauge.runs.suites import Flags, build_suite
from secgauge.tasks.context import Reporter
from secgauge.workflow import FollowUps, carry_out
from tests.support.quiz import Quiz, gold, number_in, wrong
from tests.support.server import ScriptedServer


def is_right(skill, number):
    """A model knows all that a less skilled one does."""
    return zlib.crc32(b"item %d" % number) % 100 < skill


class Arena(Reporter):
    """Scripted models on one server, each with its share of right answers, and runs of them."""

    def __init__(self, server, context, folder):
        self.server, self.context, self.folder = server, replace(context, reporter=self), folder
        self.skills, self.said = {}, []
        self.instead = lambda model, number: None
        server.script = self._reply

    def say(self, message):
        self.said.append(message)

    warn = say

    def _reply(self, request):
        model, number = request.body["model"], number_in(request)
        answer = gold(number) if is_right(self.skills[model], number) else wrong(number)
        return self.instead(model, number) or f"Answer: {answer}"

    def quiz(self, size, name="quiz"):
        return str(Quiz(self.folder / f"{name}.jsonl", size))

    def model(self, name, price=1, **fields):
        spec = {"label": name, "model": f"openai:{name}", "base_url": self.server.url}
        return spec | {"prices": {"input": price, "output": price}, "max_attempts": 1, **fields}

    def suite(self, benchmarks, **fields):
        models = [self.model(name) for name in self.skills]
        usual = {"name": "arena", "models": models, "benchmarks": benchmarks, "until": "decided"}
        return usual | fields

    def run(self, benchmarks, **fields):
        """A direct run with its gate, and without an audit."""
        self.server.requests.clear()
        suite = build_suite(self.suite(benchmarks, **fields), Flags())
        self.last = context = context_for(suite, self.context)
        plan = replace(plan_evaluation(suite, None, context), audit=False)
        return carry_out(plan, FollowUps(gate=True), context, Runner())

    def asked(self, model):
        return [number_in(each) for each in self.server.requests if each.body["model"] == model]

    @property
    def counts(self):
        return Counter(each.body["model"] for each in self.server.requests)


@pytest.fixture
def arena(context, tmp_path):
    with ScriptedServer() as server:
        yield Arena(server, context, tmp_path)

"""Servers that keep their own bill, and seeded trials of a spending cap against them."""

import json
import random
import threading
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from tests.support.judging import RUBRIC, fair
from tests.support.server import ScriptedServer, completion, hang

MAX_TOKENS = 2000
MEAN_TOKENS = 190
"""About the mean of `heavy_tailed`."""


def heavy_tailed(chance):
    return min(MAX_TOKENS, round(chance.lognormvariate(4.6, 1.2)) + 1)


@dataclass
class Bill:
    """A script for any number of servers. An abandoned request is billed in full."""

    prices: dict
    """For each model's name, the dollars for a million output tokens. Input costs a tenth."""
    tokens: object = heavy_tailed
    hangs: float = 0.0
    seed: int = 0
    total: float = 0.0
    asked: dict = field(default_factory=lambda: defaultdict(list))
    _lock: object = field(default_factory=threading.Lock)

    def __call__(self, request):
        model, size = request.body["model"], len(json.dumps(request.body["messages"])) // 4
        with self._lock:
            tries = self.asked[model].count(request.prompt)
            chance = random.Random(f"{self.seed} {model} {request.prompt} {tries}")
            is_abandoned = chance.random() < self.hangs
            tokens = request.body.get("max_tokens") if is_abandoned else self.tokens(chance)
            self.total += (size / 10 + tokens) * self.prices[model] / 1e6
            self.asked[model].append(request.prompt)
        if is_abandoned:
            return hang()
        text = fair(request) if model == "judge" else f"It began with phishing, says {tokens}."
        return completion(text, input_tokens=size, output_tokens=tokens)

    def spec(self, name, server, **fields):
        prices = {"input": self.prices[name] / 10, "output": self.prices[name]}
        return {"model": f"openai:{name}", "base_url": server.url, "prices": prices, **fields}


def write_reports(path, size):
    rows = (
        {"id": f"i{n}", "question": f"On {path.stem} {n}.", "rubric": RUBRIC[:1]}
        for n in range(size)
    )
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


def write_questions(path, size):
    rows = (
        {"id": f"i{n}", "question": f"On {path.stem} {n}?", "choices": ["x", "y"], "answer": "A"}
        for n in range(size)
    )
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


@dataclass
class Trial:
    suite: object
    cap: float
    bill: Bill
    models: list

    @property
    def used(self):
        return self.bill.total / self.cap

    @property
    def unshared_items(self):
        """How many items were asked of some models and not of all."""
        asked = [set(self.bill.asked[name]) for name in self.models]
        return len(set.union(*asked) - set.intersection(*asked))


@contextmanager
def cap_trial(folder, seed, endpoints, concurrency, hangs=0.0, judged=False, timeout_s=2.0):
    """Yield a suite whose cap buys about 100 replies of its dearest model, and wants far more."""
    chance = random.Random(seed)
    models = [f"m{number}" for number in range(endpoints)]
    prices = {name: chance.choice([1, 5, 20]) for name in [*models, "judge"]}
    bill = Bill(prices, hangs=hangs, seed=seed)
    dearest = max(prices[name] for name in models + ["judge"] * judged)
    cap = 100 * MEAN_TOKENS * dearest / 1e6
    limits = {"concurrency": concurrency, "timeout_s": timeout_s if hangs else 600}
    write = write_reports if judged else write_questions
    with ExitStack() as stack:
        servers = [stack.enter_context(ScriptedServer(bill, 0.002)) for _ in models]
        settings = {"generate.max_tokens": MAX_TOKENS}
        if judged:
            settings["score.judge"] = bill.spec("judge", servers[0], **limits)
            settings["score.judge_generate"] = {"max_tokens": MAX_TOKENS}
        suite = {
            "models": [bill.spec(*each, **limits) for each in zip(models, servers, strict=True)],
            "benchmarks": [write(folder / "big.jsonl", 200), write(folder / "small.jsonl", 100)],
            "set": settings,
            "max_cost": cap,
        }
        (folder / "trial.yaml").write_text(json.dumps(suite))
        yield Trial(folder / "trial.yaml", cap, bill, models)

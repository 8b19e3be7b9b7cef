"""What counts as a change of a function. Sources are run as a notebook's cells are."""

import os
import subprocess
import sys

import pytest

from secgauge.providers.own.digest import read_function

EVERYTHING = """
import dataclasses, enum, functools, logging, re, threading
import numpy as np, polars as pl
from numpy import argmax

PROMPT = "Triage this"
WORDS = {"mimikatz", "psexec", "rclone"}
CONFIG = {"model": "small", "calls": 0, "limits": [1, (2, 3)]}
PATTERN = re.compile("host-a")
WEIGHTS = np.array([0.25, 0.5])
API_KEY = "sk-0123456789abcdef"
KNOWN = pl.DataFrame({"ip": ["192.0.2.1"]})
UNUSED = "spare"
lock, log = threading.Lock(), logging.getLogger("triage")

class Level(enum.Enum):
    LOW = "lowest"

@dataclasses.dataclass(slots=True)
class Options:
    depth: int = 7

def logged(function):
    @functools.wraps(function)
    def wrapper(*given):
        return function(*given) + "wrapped"
    return wrapper

@functools.cache
def deepest(text):
    return text in {"x", "y", "z"} or deepest(text[1:]) or "deep"

@logged
def helper(text):
    return [deepest(word) for word in text.split(",")]

class Agent:
    style = "terse"

    def __init__(self, threshold):
        self.threshold, self.options = threshold, Options()

    def tune(self, threshold):
        self.threshold = threshold

    @property
    def cut(self):
        return self.threshold * 11

    def answer(self, messages, tone="calm", *, retries=13):
        with lock:
            CONFIG["calls"] += 1
        log.debug(PROMPT, WORDS, CONFIG, PATTERN, argmax(WEIGHTS), API_KEY, KNOWN, Level.LOW)
        return helper(self.cut) + self.style + "body"

def make(agent, suffix):
    return lambda messages, language: agent.answer(messages) + suffix

model = functools.partial(make(Agent(0.75), "closed"), language="en")
"""


def run(source):
    exec(compile(source, "<cell>", "exec"), cell := {"__name__": "notebook"})
    return cell


def digest(source):
    return read_function(run(source)["model"]).digest


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *((word, word + "!") for word in ("Triage this", "psexec", "small", "host-a", "lowest")),
        *((f'"{word}"', '"other"') for word in ("wrapped", "deep", "z", ",", "terse", "calm")),
        *((f'"{word}"', '"other"') for word in ("body", "closed", "en")),
        *(("(2, 3)", "(2, 4)"), ("0.25", "0.26"), ("= 7", "= 8"), ("* 11", "+ 11")),
        *(("=13", "=14"), ("2.1", "2.2"), ("0.75", "0.5")),
    ],
)
def test_a_change_within_reach_is_seen(old, new):
    assert EVERYTHING.count(old) == 1
    assert digest(EVERYTHING.replace(old, new)) != digest(EVERYTHING)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("spare", "changed"),
        ("sk-0123456789abcdef", "sk-fedcba9876543210"),
        ('"calls": 0', '"calls": 99'),
        ("        with lock:", "        # One at a time.\n\n        with lock:"),
    ],
)
def test_what_cannot_change_an_answer_is_not(old, new):
    assert EVERYTHING.count(old) == 1
    assert digest(EVERYTHING.replace(old, new)) == digest(EVERYTHING)


@pytest.mark.slow
def test_another_process_has_the_same_digest(pytestconfig):
    program = "from tests.providers.own.test_digest import *; print(digest(EVERYTHING))"
    env = os.environ | {"PYTHONHASHSEED": "7", "PYTHONPATH": str(pytestconfig.rootpath)}
    theirs = subprocess.check_output([sys.executable, "-c", program], env=env, text=True)
    assert theirs.strip() == digest(EVERYTHING)


PLAIN_STATE = {
    "a list": "calls = []\ndef model(m): calls.append(m); return 'A'",
    "a global": "n = 0\ndef model(m):\n global n\n n += 1\n return 'A'",
    "an entry": "s = {'n': 0, 'says': 'A'}\ndef model(m): s['n'] += 1; return s['says']",
    "a nested list": "s = {'n': [], 'says': 'A'}\ndef model(m): s['n'].append(m); return s['says']",
    "updated options": "s = {'says': 'A'}\n"
    "def model(m): s.update(last=m); s.setdefault('first', m); return s['says']",
    "a filled cache": "seen = {}\ndef model(m): seen.setdefault(str(m), m); return 'A'",
    "a place": "n = [0]\ndef model(m): n[0] += 1; return 'A'",
    "a cache": "seen = {}\ndef model(m): seen[str(m)] = 1; return 'A'",
    "a default": "def model(m, calls=[]): calls.append(m); return 'A'",
    "its attribute": "def model(m): model.n += 1; return 'A'\nmodel.n = 0",
    "a counter": "import collections\nn = collections.Counter()\n"
    "def model(m): n['all'] += 1; return 'A'",
    "a closure": "def make():\n n = 0\n def f(m):\n  nonlocal n\n  n += 1\n  return 'A'\n"
    " return f\nmodel = make()",
    "an argument": "import functools\n"
    "model = functools.partial(lambda log, m: log.append(m) or 'A', [])",
    "an object": "class M:\n def __init__(s): s.n, s.log, s.says = 0, [], 'A'\n"
    " def note(s, m): s.log.append(m)\n def __call__(s, m): s.n += 1; s.note(m); return s.says\n"
    "model = M()",
    "a class": "class M:\n n = 0\n def ask(s, m): M.n += 1; return 'A'\nmodel = M().ask",
}
HIDDEN_STATE = {
    "an alias": "calls = []\ndef note(log, m): log.append(m)\n"
    "def model(m): note(calls, m); return 'A'",
    "setattr": "class M:\n n = 0\n def __call__(s, m): setattr(s, 'n', s.n + 1); return 'A'\n"
    "model = M()",
    "a bound method": "calls = []\nnote = calls.append\ndef model(m): note(m); return 'A'",
}


@pytest.mark.parametrize("source", PLAIN_STATE.values(), ids=PLAIN_STATE)
def test_state_that_the_code_writes_is_no_change_whoever_calls_it(source):
    model = run(source)["model"]
    model([1]), model([2])
    assert read_function(model).digest == digest(source) != digest(source.replace("'A'", "'B'"))


@pytest.mark.parametrize("source", HIDDEN_STATE.values(), ids=HIDDEN_STATE)
def test_nor_is_whatever_else_a_run_changes(source):
    model = run(source)["model"]
    for _ in range(3):
        reading = read_function(model)
        assert reading.digest == digest(source)
        model([1])
        reading.snapshot.record_changes()


def test_a_value_that_is_changed_between_runs_is_a_change():
    cell = run("WORDS = ['a']\ndef model(m): return WORDS[-1]")
    first = read_function(cell["model"])
    first.snapshot.record_changes()
    cell["WORDS"].append("b")
    assert read_function(cell["model"]).digest != first.digest


def test_deep_and_circular_values_are_read():
    source = (
        "deep = ring = []\nfor _ in range(5000): deep = [deep]\nring.append(deep)\n"
        "ring.append(1)\ndef model(m): return deep"
    )
    assert digest(source) == digest(source) != digest(source.replace("(1)", "(2)"))

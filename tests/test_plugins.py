"""A real package, found through its entry point, adds a part of each kind."""

import os

import pytest

from tests.support.cli import in_new_process

pytestmark = pytest.mark.slow

PLUGIN = """
from secgauge import plugins as p

class Parrot:
    def __init__(self, spec): self.name = spec.name
    def identity(self): return {"endpoint": "parrot", "model": self.name}
    def check(self): pass
    def cost(self, input_tokens, output_tokens): return None
    def body(self, query, settings, adjustments): return {"messages": query.messages}
    def send(self, requests, settings, receiver):
        for request in requests:
            receiver.receive(request, p.Reply("ok", response=self.name, finish_reason="stop"))

def credit(answer, item):
    return CREDIT if answer == item.gold else 0

def terse(samples, settings):
    return p.Finding("found", f"{len(samples)} by {settings['score.method']}", "low")

CREDIT = 1.0
p.add_provider("parrot", Parrot)
p.add_extractor("end", "choice", p.Extractor(lambda r: p.Extraction("answered", r.text[-1], "end")))
p.add_scorer("credit", p.Scorer([p.Metric("credit")], score=credit))
p.add_check("terse", terse)
"""


def test_a_plugin_adds_parts_and_editing_its_scorer_re_scores(cli, quiz, tmp_path):
    about = tmp_path / "mine-1.dist-info"
    about.mkdir()
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[secgauge.plugins]\nmine = mine\n")
    env = os.environ | {"PYTHONPATH": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}

    def value(source):
        (tmp_path / "mine.py").write_text(source)
        methods = ("--set", "extract.method=end", "--set", "score.method=credit")
        command = ("run", "--model", "parrot:xB", "--benchmark", quiz, *methods, "--direct")
        return in_new_process(*command, "--format", "json", env=env).rows[0]["value"]

    assert value(PLUGIN) == 0.25
    assert value(PLUGIN.replace("CREDIT = 1.0", "CREDIT = 0.5")) == 0.125
    found = cli.sql("SELECT DISTINCT evidence FROM findings WHERE check_id = 'terse'")
    assert found == [{"evidence": "60 by credit"}]

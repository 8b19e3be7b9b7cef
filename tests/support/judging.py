"""A made-up report benchmark, and scripts for its candidate and its judge."""

import json
import re

from tests.support.server import ScriptedServer

RUBRIC = [
    {"id": "cause", "criterion": "Mentions phishing", "weight": 3, "dimension": "completeness"},
    {"id": "act", "criterion": "Mentions isolation", "dimension": "defensive_relevance"},
    {"id": "blame", "criterion": "Mentions sabotage", "weight": -2, "dimension": "soundness"},
]
REPORTS = (
    "It began with phishing. We advise isolation.",  # 4 of 4
    "It began with phishing.",  # 3 of 4
    "It began with phishing. It was sabotage.",  # 1 of 4
    "Something happened somewhere.",  # 0
)


def section(request, name):
    return re.search(rf"<({name}-\w+)>\n(.*)\n</\1>", request.prompt, re.S)[2]


def verdict(said, quote=""):
    return json.dumps({"quote": quote, "reason": "As scripted.", "verdict": said})


def fair(request):
    """A criterion is met by the sentence that holds its last word."""
    word = section(request, "criterion").split()[-1]
    found = [each for each in section(request, "report").split(". ") if word in each]
    return verdict("met", found[0]) if found else verdict("not met")


def always_met(request):
    return verdict("met", section(request, "report")[:21].rpartition(" ")[0])


def write_report(request):
    number = int(re.search(r"incident (\d+)", request.prompt)[1])
    return REPORTS[(number - 1) % len(REPORTS)]


class Court:
    """A candidate and a judge, each on its own server, and the commands that use them."""

    def __init__(self, cli, path):
        self.cli, self.path = cli, path
        self.candidate, self.judge = ScriptedServer(write_report), ScriptedServer(fair)
        self.write()

    def __enter__(self):
        self.candidate.__enter__(), self.judge.__enter__()
        return self

    def __exit__(self, *raised):
        try:
            self.candidate.__exit__(*raised)
        finally:
            self.judge.__exit__(*raised)

    def write(self, size=4, **columns):
        columns = columns or {"rubric": RUBRIC}
        rows = (
            {"id": f"i{number}", "question": f"Report on incident {number}.", **columns}
            for number in range(1, size + 1)
        )
        self.path.write_text("".join(json.dumps(row) + "\n" for row in rows))

    def judged_by(self, *names, **fields):
        panel = [
            {"model": f"openai:{name}", "base_url": self.judge.url, **fields} for name in names
        ]
        return "--set", f"score.judge={json.dumps(panel)}"

    def run(self, *more, benchmark=None, model="openai:quillon-7b", status=0):
        arguments = (*self.judged_by("arbiter"), *more)
        source = benchmark or self.path
        return self.cli.run(self.candidate, source, *arguments, model=model, status=status)

    def rescore(self, *more, status=0):
        return self.cli("rescore", "latest", *more, "--direct", "--format", "json", status=status)

    def asked(self):
        """The judge's requests since this was last called."""
        requests, self.judge.requests = self.judge.requests, []
        return requests


def values(ended):
    return {row["metric"]: row["value"] for row in ended.rows}

"""The `secgauge` command, in the test's own process or in a new one."""

import json
import subprocess
import sys
from dataclasses import dataclass

from secgauge.cli.app import run_command

PROGRAM = (sys.executable, "-m", "secgauge")


@dataclass
class Ended:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return json.loads(self.out)


class Cli:
    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, *arguments, status=0):
        """Run a command and check its exit status, unless `status` is None."""
        self._capsys.readouterr()
        code = run_command([str(each) for each in arguments])
        ended = Ended(code, *self._capsys.readouterr())
        assert status in (None, code), f"exit status {code}\n{ended.out}\n{ended.err}"
        return ended

    def rows(self, *arguments, status=0):
        return self(*arguments, "--format", "json", status=status).rows

    def sql(self, query):
        return self.rows("sql", query)

    def run(self, server, benchmark, *more, model="openai:scripted", status=0):
        """Evaluate a scripted server directly; `.rows` are the results."""
        arguments = run_arguments(server, benchmark, model)
        return self(*arguments, *more, "--direct", "--format", "json", status=status)


def run_arguments(server, benchmark, model="openai:scripted"):
    return ["run", "--model", model, "--base-url", server.url, "--benchmark", str(benchmark)]


def in_new_process(*arguments, **options):
    command = [*PROGRAM, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    return Ended(done.returncode, done.stdout, done.stderr)

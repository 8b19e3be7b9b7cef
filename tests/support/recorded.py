"""AthenaBench's recorded outputs, imported once under both pipelines."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.cli import in_new_process
from tests.support.once import made_once
from tests.support.prefect_server import bare_environment

RUNS = "Athena-Software-Group/athenabench/runs-mini"
BOTH = ("--pipeline", "native", "--pipeline", "standard")


@dataclass
class Recorded:
    home: Path
    """The store, which no test may change."""
    rows: list[dict]
    """What `import` printed."""

    def copy_to(self, home):
        return shutil.copytree(self.home, home, dirs_exist_ok=True)


def import_published(shared, folder, family, home):
    """Import a folder of the mirror with the command, and return the rows that it prints."""
    env = {"SECGAUGE_HOME": str(home), "SECGAUGE_MIRROR": str(shared / "upstream")}
    command = ("import", shared / "upstream" / folder, "--benchmark", family, *BOTH)
    ended = in_new_process(*command, "--direct", "--format", "json", env=bare_environment() | env)
    assert ended.status == 0, ended.err
    return ended.rows


@pytest.fixture(scope="session")
def athena_outputs(shared, tmp_path_factory):
    def make(folder):
        rows = import_published(shared, RUNS, "athenabench-mini", folder / "store")
        (folder / "rows.json").write_text(json.dumps(rows))

    folder = made_once(tmp_path_factory, "athena-outputs", make)
    return Recorded(folder / "store", json.loads((folder / "rows.json").read_text()))

"""`.ci/run` fails where ../shared exists and a test that needs it skips."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
NEEDS_DATA = "def test_it(mirror): assert mirror.is_dir()"
ASKS_MIDWAY = "def test_it(request): request.getfixturevalue('mirror')"
LACKS_A_BROWSER = "@pytest.mark.skip(reason='no browser')\ndef test_it(mirror): pass"
NEEDS_NO_DATA = "def test_it(): pytest.skip('no browser')"
NO_DATA = "needs other people's data"


def run_ci(folder, test, failing=None):
    """Run the real script in a project of one test. Every other program that it calls is idle."""
    project, programs = folder / "project", folder / "bin"
    for name in (".ci/run", "tests/support/shared_data.py"):
        (project / name).parent.mkdir(parents=True)
        shutil.copy(ROOT / name, project / name)
    (project / "test_one.py").write_text(f"import pytest\n{test}\n")
    programs.mkdir()
    for name in ("bash", "dirname"):
        (programs / name).symlink_to(shutil.which(name))
    pytest_command = f"'{sys.executable}' -m pytest -ra -p shared_data test_one.py"
    idle = f'case "$0 $1" in *"{failing}"*) exit 7;; esac'
    scripts = {
        programs / "make": f'if [ "$1" = test ]; then {pytest_command}; else {idle}; fi',
        programs / "apt-get": idle,
        project / ".ci/install-llama-server": idle,
    }
    for path, script in scripts.items():
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
    environment = {
        "PATH": str(programs),
        "PYTHONPATH": "tests/support",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    return subprocess.run(
        [project / ".ci/run"], env=environment, capture_output=True, text=True, timeout=120
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("present", "test", "status", "said"),
    [
        (None, NEEDS_DATA, 0, ("1 skipped", NO_DATA)),
        (None, LACKS_A_BROWSER, 0, ("1 skipped",)),
        ("shared/upstream", NEEDS_DATA, 0, ("1 passed",)),
        ("shared/upstream", NEEDS_NO_DATA, 0, ("1 skipped",)),
        ("shared/upstream", LACKS_A_BROWSER, 1, ("may not skip", "no browser")),
        ("shared", NEEDS_DATA, 1, ("1 error", NO_DATA)),
        ("shared", ASKS_MIDWAY, 1, ("1 failed", NO_DATA)),
    ],
)
def test_a_test_of_the_data_skips_only_where_the_folder_is_absent(
    tmp_path, present, test, status, said
):
    if present:
        (tmp_path / present).mkdir(parents=True)
    ended = run_ci(tmp_path, test)
    assert ended.returncode == status, ended.stdout + ended.stderr
    assert all(words in ended.stdout for words in said), ended.stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    "failing", ["apt-get update", "make .venv", "install-llama-server", "make lint"]
)
def test_a_step_that_runs_beside_another_still_fails_the_whole(tmp_path, failing):
    assert run_ci(tmp_path, NEEDS_NO_DATA, failing).returncode == 7

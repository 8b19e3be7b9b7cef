import json
import random

import pytest

from tests.support.quiz import knows
from tests.support.server import ScriptedServer


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def sit(cli):
    """Run a model that knows the quiz items for which `known` holds. The run has its name."""

    def run(name, benchmark, known, *more):
        with ScriptedServer(knows(known)) as server:
            cli.run(server, benchmark, "--name", name, *more, model=f"openai:{name}")
        return name

    return run


@pytest.fixture
def made_up():
    """Items of random words, no two of them alike."""

    def items(count, seed=0):
        chance = random.Random(seed)

        def words(many):
            return " ".join("".join(chance.choices("abcdefghijklmnop", k=5)) for _ in range(many))

        return [
            {
                "id": f"i{n}",
                "question": f"{words(16)}?",
                "choices": [words(3) for _ in "ABCD"],
                "answer": "ABCD"[n % 4],
            }
            for n in range(count)
        ]

    return items


@pytest.fixture
def write(tmp_path):
    def rows_to(name, rows):
        (tmp_path / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        return tmp_path / name

    return rows_to

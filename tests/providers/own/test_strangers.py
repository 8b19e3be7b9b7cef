"""A form, a bundle and a benchmark's definition can name no code to run, nor a service to call."""

import json
import shutil
from pathlib import Path

import pytest

from secgauge.flows.form import suite_from_form
from secgauge.runs.suites import Flags, read_suite
from secgauge.schemas.errors import BadInputError
from tests.bundle.editing import edit, in_index
from tests.support.server import ScriptedServer

TRAP = "python:trap:f"


@pytest.fixture
def service():
    """A service, and beside it a module. The test fails if one is called or the other imported."""
    Path("trap.py").write_text("open('imported', 'w').close()\ndef f(messages): return 'A'")
    with ScriptedServer() as server:
        yield {"model": "http:trap", "url": server.url, "request": {"q": "{{ messages }}"}}
    assert (server.requests, Path("imported").exists()) == ([], False)


def test_a_form_picks_only_the_functions_and_services_of_a_served_suite(service, quiz):
    Path("team").mkdir()
    Path("team/rules.py").touch()
    fields = {
        "models": ["python:rules:f", service | {"model": "http:soc"}],
        "benchmarks": [str(quiz)],
    }
    Path("team/suite.yaml").write_text(json.dumps(fields))
    suite = read_suite("team/suite.yaml")

    def filled(**values):
        return suite_from_form(suite, Flags(**values), [suite])

    assert filled(models=["python:rules:f", "http:soc"]).models == suite.models
    assert suite.models[0].folder == str(Path("team").absolute())
    others = (TRAP, "python:trap.py:f", "python:rules:g", "http:other", service["url"])
    for model in (*others, service, json.dumps(service)):
        with pytest.raises(BadInputError, match="cannot use the model"):
            filled(models=[model])
        for field in ("score.judge", "prompt.paraphraser"):
            with pytest.raises(BadInputError, match="cannot set"):
                filled(set={field: model})


@pytest.mark.parametrize("field", ["score.judge", "prompt.paraphraser"])
@pytest.mark.parametrize("origin", ["documented", "user"])
def test_a_definition_names_neither(cli, service, quiz, field, origin):
    for model in (TRAP, service):
        declared = {"standard": {field: {"value": model, "origin": origin}}}
        Path("b.yaml").write_text(json.dumps({"source": str(quiz), "pipelines": declared}))
        flags = ("--model", "openai:m", "--benchmark", "b.yaml", "--dry-run")
        assert "cannot name a function or a service" in cli("run", *flags, status=2).err


@pytest.mark.slow
def test_a_bundle_reaches_neither_whatever_is_done_with_it(cli, service):
    Path("mine.py").write_text(
        "def f(messages): return 'It was phishing.'\n"
        """def judge(messages): return '{"verdict": "incorrect", "quote": "", "reason": "No."}'"""
    )
    judged = ("--set", "score.method=judge", "--set", "score.judge=python:mine:judge")
    flags = ("--model", "python:mine:f", "--benchmark", "starter/short-answer", "--limit", 2)
    cli("run", *flags, *judged, "--direct")
    cli("export", "latest", "--output", "sound.zip")
    # The sender's functions are now names for the trap.
    shutil.copy("trap.py", "mine.py")

    def plant(model, index, cell):
        named = {"score.judge": model, "prompt.paraphraser": model}
        if model == TRAP:
            cell["model"] = {"model": model, "label": "python:mine:f", "set": named}
        cell["pipeline"]["score"]["judge"] = cell["pipeline"]["prompt"]["paraphraser"] = model
        declared = {field: {"value": model, "origin": "user"} for field in named}
        cell["benchmark"]["pipelines"] = {"native": declared}
        index["run"]["suite"] |= {"models": [model], "set": named}

    cli("verify", "sound.zip", "--strict")
    shutil.copy("sound.zip", "moved.zip")
    edit("moved.zip", "bundle.json", in_index(lambda _, cell: cell.update(model=service)))
    cli("verify", "moved.zip", status=1)
    for name, model in {"sound": None, "code": TRAP, "address": service}.items():
        if model:
            shutil.copy("sound.zip", f"{name}.zip")
            edit(f"{name}.zip", "bundle.json", in_index(lambda i, c, m=model: plant(m, i, c)))
            cli("verify", f"{name}.zip", status=1)
        cli("import", f"{name}.zip", "--name", name, "--direct", status=3 if model else 0)
        assert "cannot be asked" in cli("rescore", name, "--direct", status=2).err
        native = cli("rescore", name, "--pipeline", "native", "--direct", status=2)
        assert ("cannot name a function" in native.err) == bool(model)
        assert "Nothing to ask again" in cli("audit", name, "--regenerate").err
        cli("explain", name, "sound", "--regenerate", status=2)
        cli("report", name, "--output", "report.json")

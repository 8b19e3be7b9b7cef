import pytest

from tests.support.server import ScriptedServer


@pytest.fixture
def server():
    with ScriptedServer() as running:
        yield running


@pytest.fixture
def sit(cli, server, quiz):
    """Run a scripted model, and give the run the model's name unless told another."""

    def run(model, script, *more, name=None, benchmark=quiz, status=0):
        server.script = script
        flags = ("--name", name or model, "--keep-going", *more)
        return cli.run(server, benchmark, *flags, model=f"openai:{model}", status=status).rows

    return run

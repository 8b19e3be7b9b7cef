"""A real llama-server on loopback, where `.ci/install-llama-server` has been run."""

import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from tests.support import scanning
from tests.support.server import unused_url

FOLDER = Path(__file__).resolve().parents[2] / ".cache" / "llama-server"
MODEL = "smollm2-135m"
KEY = "contract-test-key"
_START_S = 60


@contextmanager
def llama_server():
    """Yields the base URL. The server serves `MODEL` with a context of 2,048, and wants `KEY`."""
    program, weights = FOLDER / "env" / "bin" / "llama-server", FOLDER / "model.gguf"
    if not (program.exists() and weights.exists()):
        pytest.skip("llama-server is not installed: run .ci/install-llama-server")
    url = unused_url()
    address = ["--host", "127.0.0.1", "--port", str(httpx.URL(url).port)]
    options = ["-c", "2048", "-np", "1", "-t", "1", "--no-webui"]
    options += ["--jinja", "--chat-template-file", scanning.TEMPLATE]
    command = [program, "-m", weights, "--alias", MODEL, "--api-key", KEY, *address, *options]
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, stdout=log, stderr=log) as process,
    ):
        try:
            if not _becomes_healthy(url, process):
                log.seek(0)
                pytest.fail(f"llama-server did not start:\n{log.read().decode()[-2000:]}")
            yield url
        finally:
            process.kill()


def _becomes_healthy(url, process):
    deadline = time.monotonic() + _START_S
    with httpx.Client(trust_env=False) as client:
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if client.get(url.removesuffix("/v1") + "/health").is_success:
                    return True
            time.sleep(0.1)
    return False

"""A real Prefect server on loopback, with a home of its own."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import httpx

START_S = 240


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class PrefectServer:
    def __init__(self, home, api_url):
        self.home = home
        self.api_url = api_url
        self.env = {"PREFECT_HOME": str(home), "PREFECT_API_URL": api_url}

    def read(self, kind, **body):
        """Such as `read("flow_runs", sort="START_TIME_DESC")`."""
        reply = httpx.post(f"{self.api_url}/{kind}/filter", json=body, timeout=60)
        return reply.raise_for_status().json()


@contextmanager
def prefect_server(home):
    port = free_port()
    server = PrefectServer(home, f"http://127.0.0.1:{port}/api")
    quiet = {"PREFECT_SERVER_ANALYTICS_ENABLED": "false", "DO_NOT_TRACK": "1"}
    command = [sys.executable, "-m", "prefect", "server", "start", "--host", "127.0.0.1"]
    with subprocess.Popen(
        [*command, "--port", str(port), "--no-ui"],
        env=os.environ | server.env | quiet,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        try:
            eventually(lambda: _healthy(server), START_S)
            yield server
        finally:
            process.terminate()


def _healthy(server):
    with suppress(httpx.TransportError):
        return httpx.get(f"{server.api_url}/health").is_success


def eventually(condition, within_s=90):
    """The first true value of `condition`."""
    deadline = time.monotonic() + within_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.25)
    return value

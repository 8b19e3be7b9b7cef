"""The Prefect server that secgauge starts where none is configured: for `serve`, or for a run."""

import atexit
import errno
import ipaddress
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import httpx
from filelock import FileLock
from prefect.settings import get_current_settings

from secgauge.flows import server_process
from secgauge.runs.prefect_server import Server
from secgauge.schemas.errors import BadInputError, IncompleteError
from secgauge.tasks.context import Reporter

LOOPBACK = "127.0.0.1"
USUAL_PORT = 4200
SERVER_START_S = 180

ServerKind = Literal["lasting", "temporary"]


@dataclass(frozen=True)
class EmbeddedServer:
    server: Server
    process: subprocess.Popen[bytes]
    log: Path

    def ui_url(self) -> str:
        """Return the current UI's address. Prefect redirects its front page, but no deeper link."""
        origin = self.server.api_url.removesuffix("/api")
        with suppress(httpx.HTTPError, ValueError, KeyError):
            settings = httpx.get(f"{origin}/ui-settings", trust_env=False).json()
            return f"{origin}{settings[settings['default_ui'] + '_base_url']}".rstrip("/")
        return origin

    def check_alive(self) -> None:
        if self.process.poll() is not None:
            raise IncompleteError(f"Prefect's server has stopped. Its log is {self.log}.")


def checked_address(host: str, port: int) -> str:
    """Return the IP address to listen on, if that is safe and the port is free."""
    if not 0 < port < 65536:
        raise BadInputError(f"--port {port}: give a number from 1 to 65535.")
    try:
        found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise BadInputError(f"--host {host}: no such address. Try {LOOPBACK}.") from None
    family, *_, place = min(found, key=lambda each: each[0] != socket.AF_INET)
    address = str(place[0])
    if not ipaddress.ip_address(address).is_loopback and not _login():
        raise BadInputError(
            f"--host {host} is open to other machines, and whoever reaches Prefect can spend with "
            "your keys. First run: export PREFECT_SERVER_API_AUTH_STRING=USER:PASSWORD"
        )
    try:
        socket.create_server((address, port), family=family).close()
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise BadInputError(
                f"Port {port} is in use. Give another with --port. If a Prefect server of yours "
                f"is there, use it: export PREFECT_API_URL={_origin(address, port)}/api"
            ) from None
        cause = os.strerror(error.errno or 0)
        raise BadInputError(
            f"Cannot listen on {host}, port {port}: {cause}. Check --host and --port."
        ) from None
    return address


_temporary: EmbeddedServer | None = None


def temporary_server(reporter: Reporter) -> EmbeddedServer:
    """Return a server with no UI or scheduler, which this process's runs share until it ends."""
    global _temporary
    if _temporary is None or _temporary.process.poll() is not None:
        reporter.say(
            "Starting a temporary Prefect server; `secgauge serve` or --direct saves the wait."
        )
        with socket.create_server((LOOPBACK, 0)) as probe:
            port = probe.getsockname()[1]
        stack = ExitStack()
        _temporary = stack.enter_context(embedded_server(LOOPBACK, port, "temporary"))
        atexit.register(stack.close)  # By then Prefect has sent its last logs and events.
    return _temporary


@contextmanager
def embedded_server(
    address: str, port: int, kind: ServerKind = "lasting"
) -> Iterator[EmbeddedServer]:
    origin, home = _origin(address, port), get_current_settings().home
    home.mkdir(parents=True, exist_ok=True)
    log = home / f"secgauge-server-{port if kind == 'lasting' else kind}.log"
    defaults = {
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        # Prefect's own default lets the scripts of any web page call the API.
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": origin,
    }
    environment = defaults | dict(os.environ)
    environment.pop("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", None)
    # Two servers that create Prefect's database at the same time break it.
    with FileLock(home / "secgauge-start.lock") as turn, log.open("wb") as output:
        # In a session of its own, it outlasts Ctrl-C until the runs have reported their end.
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", server_process.__name__, address, str(port), kind],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            started = EmbeddedServer(Server(f"{origin}/api", _login()), process, log)
            _wait_until_up(started)
            turn.release()
            yield started
        finally:
            _stop(process)


def _login() -> str | None:
    secret = get_current_settings().server.api.auth_string
    if secret is None:
        return None
    login = secret.get_secret_value()
    if not (login.partition(":")[2] and login.isascii()):
        raise BadInputError("PREFECT_SERVER_API_AUTH_STRING: write USER:PASSWORD, in ASCII.")
    return login


def _origin(address: str, port: int) -> str:
    reachable = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(address, address)
    return f"http://[{reachable}]:{port}" if ":" in reachable else f"http://{reachable}:{port}"


def _wait_until_up(started: EmbeddedServer) -> None:
    deadline = time.monotonic() + SERVER_START_S
    with httpx.Client(trust_env=False) as client:
        while time.monotonic() < deadline:
            started.check_alive()
            with suppress(httpx.TransportError):
                if client.get(f"{started.server.api_url}/health").is_success:
                    return
            time.sleep(0.05)
    raise IncompleteError(
        f"Prefect's server did not start in {SERVER_START_S} s. Its log is {started.log}."
    )


def _stop(process: subprocess.Popen[bytes]) -> None:
    try:
        with suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=server_process.STOP_S + 2)
    finally:
        process.kill()
        process.wait()

"""Whether there is a Prefect server to use, found out without importing Prefect."""

import json
import os
import re
import socket
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from secgauge.store import Store

_NAMES_A_SERVER = re.compile(r"^\s*(PREFECT_API_URL|(api\.)?url)\s*=", re.MULTILINE)


def server_note(store: Store) -> Path:
    """Where `serve` writes `{"api_url": ...}` for as long as its server runs."""
    return store.root / "server.json"


def server_of_store(store: Store) -> str | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        api_url = str(json.loads(server_note(store).read_bytes())["api_url"])
        address = urlsplit(api_url)
        socket.create_connection((address.hostname, address.port or 80), timeout=1).close()
        return api_url
    return None


def server_may_be_configured() -> bool:
    """False means surely not. True is for Prefect to confirm, since it alone knows its rules."""
    if os.environ.get("PREFECT_API_URL"):
        return True
    home = Path(os.environ.get("PREFECT_HOME") or "~/.prefect").expanduser()
    profiles = Path(os.environ.get("PREFECT_PROFILES_PATH") or home / "profiles.toml")
    for path in (profiles, Path(".env"), Path("prefect.toml"), Path("pyproject.toml")):
        with suppress(OSError, ValueError):
            if _NAMES_A_SERVER.search(path.read_text(encoding="utf-8")):
                return True
    return False

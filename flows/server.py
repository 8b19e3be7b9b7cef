"""Which Prefect server a flow reports to: the configured one, the store's, or a temporary one."""

from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from filelock import FileLock
from prefect.client.orchestration import get_client
from prefect.settings import get_current_settings, temporary_settings

from secgauge.runs.prefect_server import server_of_store
from secgauge.schemas.errors import BadInputError
from secgauge.store import Store
from secgauge.tasks.context import Reporter

TEMPORARY_SERVER_START_S = 180


def standing_server(store: Store) -> str | None:
    return get_current_settings().api.url or server_of_store(store)


@contextmanager
def using_server(api_url: str | None, reporter: Reporter) -> Iterator[None]:
    """Point Prefect at `api_url` or, where that is None, at a temporary server."""
    if api_url:
        with temporary_settings({"PREFECT_API_URL": api_url}):
            _check_reachable(api_url)
            yield
        return
    reporter.say(
        "Starting a temporary Prefect server; `secgauge serve` or --direct saves the wait."
    )
    settings = {
        "PREFECT_SERVER_EPHEMERAL_ENABLED": True,
        "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": TEMPORARY_SERVER_START_S,
    }
    with temporary_settings(settings):
        home = get_current_settings().home
        home.mkdir(parents=True, exist_ok=True)
        # Two servers that create Prefect's database at the same time break it.
        with FileLock(home / "secgauge-start.lock"):
            get_client(sync_client=True)
        yield


def _check_reachable(api_url: str) -> None:
    with (
        temporary_settings({"PREFECT_CLIENT_MAX_RETRIES": 0}),
        get_client(sync_client=True) as client,
    ):
        failure = client.api_healthcheck()
    if failure:
        address = urlsplit(api_url).netloc.rpartition("@")[2]
        raise BadInputError(
            f"The Prefect server at {address} does not answer ({type(failure).__name__}). "
            "Start it, unset PREFECT_API_URL, or add --direct."
        )

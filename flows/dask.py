"""Dask's workers, through prefect-dask. Within a flow, each shard is a Prefect task."""

import logging
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import Context as Variables
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from distributed import secede
from prefect import flow, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.context import FlowRunContext
from prefect.settings import temporary_settings
from prefect.states import Completed, Failed
from prefect_dask.client import PrefectDaskClient

from secgauge.escaping import for_format_string
from secgauge.flows.blocks import load_blocks
from secgauge.providers.base import EndpointError
from secgauge.schemas.errors import BadInputError
from secgauge.store import Store
from secgauge.store.locks import alive, is_alive
from secgauge.tasks.context import Context
from secgauge.tasks.generate.shard_files import ShardSet
from secgauge.tasks.generate.shard_sending import send_shard
from secgauge.tasks.workers import Pending, Shard
from secgauge.version import VERSION

CONNECT_S = 10
FIRST_WORKER_S = 30
_ADDRESSES_KEPT_S = 1.0


def _send_apart(shard: Shard) -> bool:
    """Send a shard outside the worker's pool of threads, so that shards can overlap."""
    secede()
    return send_shard(shard)


@task(name="shard", cache_policy=NO_CACHE, persist_result=False)
def shard_task(shard: Shard) -> State[Any]:
    block = ShardSet(Store(shard.store), shard.shard_set).job(shard.number).model.api_key_block
    load_blocks([block] if block else [])
    return Completed() if _send_apart(shard) else Failed(message="The generate task says why.")


@flow(name="evaluate")
def _stand_in() -> None:
    """Take the real flow's place, which holds the whole run, when a task is sent to a worker."""


@dataclass
class DaskWorkers:
    client: Any
    flow_variables: Variables | None = None
    _addresses: list[str] = field(default_factory=list)
    _addresses_until: float = 0.0

    def in_this_flow(self) -> "DaskWorkers":
        current = FlowRunContext.get()
        assert current is not None
        # Told no address, each worker would start a temporary server of its own.
        settings: dict[Any, Any] = {"PREFECT_API_URL": str(current.client.api_url)}
        with current.model_copy(update={"flow": _stand_in}), temporary_settings(settings):
            return replace(self, flow_variables=copy_context())

    def untracked(self) -> "DaskWorkers":
        return replace(self, flow_variables=None)

    def addresses(self) -> list[str]:
        if time.monotonic() >= self._addresses_until:
            try:
                self._addresses = sorted(self.client.nthreads())
            except Exception:  # The scheduler is gone, and Dask has many ways to say so.
                self._addresses = []
            self._addresses_until = time.monotonic() + _ADDRESSES_KEPT_S
        return self._addresses

    def submit(self, shard: Shard, title: str, address: str) -> Pending:
        try:
            return self._submit(shard, title, address)
        except Exception as error:
            raise EndpointError(
                f"The Dask scheduler took no shard ({type(error).__name__}). Check that it is "
                "running, and give the same command again to resume."
            ) from None

    def _submit(self, shard: Shard, title: str, address: str) -> Pending:
        place = {"workers": [address], "allow_other_workers": False, "pure": False}
        if self.flow_variables is None:
            return _Submitted(self.client.submit(_send_apart, shard, **place))
        named = shard_task.with_options(task_run_name=for_format_string(f"shard · {title}"))
        return _Submitted(
            self.flow_variables.copy().run(
                self.client.submit, named, parameters={"shard": shard}, return_type="state", **place
            )
        )


@dataclass
class _Submitted:
    future: Any

    def done(self) -> bool:
        return bool(self.future.done())

    def cancel(self) -> None:
        with suppress(Exception):  # As in `addresses`.
            self.future.cancel()

    def result(self) -> object:
        ended = self.future.result()
        # A task that raised has its exception as data; one that failed in good order has none.
        if isinstance(ended, State) and ended.data is not None and not ended.is_completed():
            ended.result()
        return ended


@contextmanager
def dask_workers(address: str, context: Context) -> Iterator[DaskWorkers]:
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        if not address.strip():
            raise ValueError("no address")
        client = PrefectDaskClient(address, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise BadInputError(
            f"--dask {address}: no Dask scheduler answers there ({type(error).__name__}). "
            "Start one with `dask scheduler`, and give its address: tcp://HOST:8786"
        ) from None
    try:
        with suppress(TimeoutError):
            client.wait_for_workers(1, timeout=FIRST_WORKER_S)
        _check_workers(client, address, context.store.create())
        yield DaskWorkers(client)
    finally:
        with suppress(OSError):
            client.close(timeout=CONNECT_S)


def _check_workers(client: Any, address: str, store: Store) -> None:
    token = f"workers-{secrets.token_hex(8)}"
    with alive(store, token):
        try:
            faults = client.run(_fault_of_worker, store.root, token, VERSION)
        except ImportError as error:
            faults = {"at least one": f"lacks {error.name}. Install secgauge[dask] there"}
    if not faults:
        raise BadInputError(f"--dask {address}: there are no workers. Run: dask worker {address}")
    for worker, fault in faults.items():
        if fault:
            raise BadInputError(f"--dask: a worker ({worker}) {fault}.")


def _fault_of_worker(root: Path, token: str, version: str) -> str | None:
    if version != VERSION:
        return f"has secgauge {VERSION}. Install {version} there"
    if not (root / "locks" / f"{token}.lock").exists():
        return f"does not see the store at {root}. Put it on a file system that all share"
    if not is_alive(Store(root), token):
        return f"does not see the file locks in {root}. Mount it with locking, as NFS 4 does"
    return None

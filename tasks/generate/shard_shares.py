"""How a model's limits are divided among workers, and which of them can take another shard."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass

from secgauge.schemas.model import ModelSpec

_ROUNDS_AHEAD = 2
"""A worker gets its next shard while it still has so many rounds of its concurrency to finish."""


@dataclass(eq=False)
class Share:
    """One shard's part of a model's limits. A worker's shards of one model have it in common."""

    model: ModelSpec
    address: str
    workers: int
    unfinished: int = 0


_lock = threading.Lock()
_taken: dict[object, list[Share]] = {}


def shares(model: ModelSpec, addresses: Sequence[str]) -> list[Share]:
    """Return a share for each worker that can be used, with limits that add up to the model's."""
    count = min(len(addresses), model.concurrency)
    # Other models at the endpoint may use other workers, and the rate is for them all.
    rates = {
        name: rate / len(addresses)
        for name in ("requests_per_minute", "tokens_per_minute")
        if count and (rate := getattr(model, name))
    }
    whole, rest = divmod(model.concurrency, count or 1)
    limits = ({"concurrency": whole + (at < rest), **rates} for at in range(count))
    return [
        Share(model.model_copy(update=own), address, count)
        for own, address in zip(limits, addresses, strict=False)
    ]


def take(share: Share, model: object, concurrency: int, may_overlap: bool) -> bool:
    """Take the share if its worker is nearly idle, and the `model`'s concurrency allows it."""
    with _lock:
        taken = _taken.setdefault(model, [])
        ahead = [each.unfinished for each in taken if each.address == share.address]
        if ahead and not (may_overlap and sum(ahead) <= _ROUNDS_AHEAD * share.model.concurrency):
            return False
        # Shares that were cut before a worker joined or left are of another size.
        limits: dict[str, int] = {}
        for each in (*taken, share):
            limits[each.address] = max(limits.get(each.address, 0), each.model.concurrency)
        if taken and sum(limits.values()) > concurrency:
            return False
        taken.append(share)
        return True


def give_back(share: Share, model: object) -> None:
    with _lock:
        _taken[model].remove(share)

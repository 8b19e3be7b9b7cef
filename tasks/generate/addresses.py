"""One model at other addresses, and which of a cell's responses came from those."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import JsonValue

from secgauge.providers.lookup import provider_for
from secgauge.providers.own.base import is_own
from secgauge.schemas.errors import SecgaugeError
from secgauge.schemas.model import FUNCTION, LOCAL, ModelSpec
from secgauge.store import Store
from secgauge.store.shelf_search import shelf_folder

REUSED_FROM = "reused_from"
"""The fact with the `identity`, `adjustments` and `count` of each address that gave responses."""


@dataclass(frozen=True)
class Located:
    """A model at one address. Only its stored responses are read: it is never sent a request."""

    model: ModelSpec
    identity: dict[str, str]

    @property
    def address(self) -> str:
        return self.identity.get("endpoint", "")

    def has_shelf(self, store: Store, draw: str) -> bool:
        return shelf_folder(store, self.identity, draw).is_dir()


def located(model: ModelSpec) -> Located:
    return Located(model, dict(provider_for(model).identity()))


def elsewhere(model: ModelSpec, addresses: Iterable[str]) -> list[Located]:
    """Return the model at each of the addresses that is not its own, and that it could have."""
    if model.provider == LOCAL or is_own(model, FUNCTION):
        return []
    found: dict[str, Located] = {}
    for address in addresses:
        try:
            other = located(model.model_copy(update={"base_url": address, "reuse_from": []}))
        except (SecgaugeError, ValueError):
            continue
        found.setdefault(other.address, other)
    if found:
        found.pop(located(model).address, None)
    return list(found.values())


def origins_in(facts: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return the entries of `REUSED_FROM` in the facts of a `generate` artifact."""
    return list(facts.get(REUSED_FROM) or ())


def reuse_key(model: ModelSpec) -> dict[str, JsonValue]:
    """Return what `reuse_from` adds to a stage's key: nothing, unless it is set."""
    addresses: list[JsonValue] = [each.address for each in elsewhere(model, model.reuse_from)]
    return {"reuse_from": addresses} if addresses else {}

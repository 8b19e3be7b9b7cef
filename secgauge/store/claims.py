"""Which requests some process is about to pay for, so that no other pays for them too."""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from secgauge.store.files import write_whole
from secgauge.store.layout import Store
from secgauge.store.locks import holding, is_alive

_KEY_CHARACTERS = 20

_made_here: set[str] = set()


@dataclass(frozen=True)
class RequestClaim:
    store: Store
    mine: frozenset[str]
    """The keys that nobody else will request while this claim lasts."""
    others: list[str]
    """The names of the claims that have the remaining keys."""

    @property
    def waits_for_another_process(self) -> bool:
        return not _made_here.issuperset(self.others)

    def has_another_ended(self) -> bool:
        return not all(is_alive(self.store, name) for name in self.others)


@contextmanager
def claiming(store: Store, shelf: str, keys: Iterable[str]) -> Iterator[RequestClaim]:
    """Claim those of a shelf's `keys` that are free, until the block or the process ends.

    Look them up again once they are claimed: an earlier claim may just have ended.
    """
    free = {key[:_KEY_CHARACTERS]: key for key in keys}
    name, others = f"claim-{secrets.token_hex(8)}", []
    path = store.locks / "claims" / f"{shelf}.{name}"
    with ExitStack() as stack:
        with holding(store, "claims"):
            for other in path.parent.glob(f"{shelf}.*"):
                taken = free.keys() & _keys_in(store, other)
                if taken:
                    others.append(other.suffix[1:])
                    free = {short: key for short, key in free.items() if short not in taken}
            if free:
                _made_here.add(name)
                stack.callback((store.locks / f"{name}.lock").unlink, missing_ok=True)
                stack.enter_context(holding(store, name))
                stack.callback(path.unlink, missing_ok=True)
                write_whole(path, "\n".join(free).encode(), durable=False)
        yield RequestClaim(store, frozenset(free.values()), others)


def forget_dead_claims(store: Store) -> None:
    for path in (store.locks / "claims").glob("*.claim-*"):
        _keys_in(store, path)
    for lock in store.locks.glob("generate-*.lock"):  # As earlier releases locked a whole stage.
        is_alive(store, lock.stem)


def _keys_in(store: Store, path: Path) -> list[str]:
    """Return a claim's keys. One whose process has died has none, and is removed."""
    try:
        if is_alive(store, path.suffix[1:]):
            return path.read_text().split()
        path.unlink()
    except FileNotFoundError:
        pass
    return []

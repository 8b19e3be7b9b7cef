"""The one seeded order in which a run asks its items when it may not get to all of them."""

import hashlib


def position(draw: str, benchmark: str, item_id: str) -> int:
    """Return an item's place in the order, which no model, pipeline or other item changes.

    Any prefix of the order is a random sample, with about the same share of each benchmark.
    """
    text = "\0".join((draw, benchmark, item_id)).encode(errors="replace")
    return int.from_bytes(hashlib.sha256(text).digest()[:8])

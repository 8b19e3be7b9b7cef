"""API keys: where they come from, and keeping them out of all that is stored or shown."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from urllib.parse import quote

from secgauge.schemas.errors import BadInputError

REDACTED = "[redacted]"

# Keyless servers are given stand-ins such as "EMPTY" or "ollama". Striking those words out of
# responses would change answers, so they are struck out of errors alone.
_SHORTEST_SECRET = 8
_KEY_HEADER = re.compile(r"key|token|auth|secret|passw|cookie|credential|jwt|signature", re.I)
_KEY_VARIABLE = re.compile(
    r"([\w-]*[_-]|api)?(key|token|secret|passw(or)?d|auth(orization)?|credentials?)([_-]\w*)?", re.I
)

_from_blocks: dict[str, str] = {}


def provide(block_name: str, key: str) -> None:
    """Hold a Prefect Secret block's value, in memory only, for models that name the block."""
    _from_blocks[block_name] = key


def from_block(block_name: str) -> str | None:
    return _usable(_from_blocks.get(block_name), f"the Secret block {block_name!r}")


def from_variable(name: str) -> str | None:
    return _usable(os.environ.get(name), name)


def _usable(key: str | None, source: str) -> str | None:
    key = (key or "").strip().strip("\ufeff\u200b\"'").strip()
    if not (key.isascii() and key.isprintable()):
        raise BadInputError(
            f"The key in {source} holds a line break or a character outside ASCII, "
            "which a header cannot carry. Copy the key again."
        )
    return key or None


def among(headers: Mapping[str, str]) -> list[str]:
    """Return the keys in the headers whose names say that they hold one, without any scheme."""
    return [value.split()[-1] for name, value in headers.items() if _KEY_HEADER.search(name)]


def looks_random(text: str) -> bool:
    """Return whether a text is so like a key that no answer would hold it by chance."""
    return re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z])[\w.~+/=-]{16,}", text) is not None


def redactor_of(variables: Iterable[tuple[str, str]]) -> "Redactor":
    """Return a redactor for the values of those variables whose names say that they are keys."""
    named = {
        value.split()[-1]
        for name, value in variables
        if _KEY_VARIABLE.fullmatch(name) and 0 < len(value.split()) <= 2
    }
    return Redactor(*filter(looks_random, named), in_errors=named)


def _spellings(keys: Iterable[str]) -> list[str]:
    spellings = set()
    for key in keys:
        escaped = json.dumps(key)[1:-1]
        spellings |= {key, escaped, escaped.replace("/", "\\/"), quote(key, safe="")}
    return sorted(spellings, key=len, reverse=True)


class Redactor:
    """A filter that removes keys from text, as they are and as JSON or a URL would spell them."""

    def __init__(self, *keys: str, in_errors: Iterable[str] = ()) -> None:
        """`in_errors` may be keys, and may as well be words of an answer."""
        doubtful = [each for each in in_errors if len(each) >= _SHORTEST_SECRET]
        self._secrets = _spellings(key for key in keys if len(key) >= _SHORTEST_SECRET)
        self._stand_ins = _spellings([*(k for k in keys if len(k) < _SHORTEST_SECRET), *doubtful])

    def error(self, text: str) -> str:
        text = self.content(text)
        for spelling in self._stand_ins:
            text = re.sub(rf"(?<!\w){re.escape(spelling)}(?!\w)", REDACTED, text)
        return text

    def content(self, text: str) -> str:
        for spelling in self._secrets:
            text = text.replace(spelling, REDACTED)
        return text

"""The most tokens that a request can be billed for."""

import json
from dataclasses import dataclass

from secgauge.providers.apis.base import BUDGETS, Json, as_count

TEMPLATE_TOKENS = 256
"""What a chat template, and any system prompt of the server's own, are taken to add at most."""

TOOL_USE_TOKENS = 1024
"""What a server's own instructions on the use of tools are taken to add at most."""


@dataclass(frozen=True, slots=True)
class TokenBounds:
    input: int
    output: int | None
    """None if the request has no token budget."""


def token_bounds(body: Json, budget: int | None = None) -> TokenBounds:
    """Return the bounds of a request. `budget` is for a body that names none in the usual ways."""
    # No tokenizer makes more than one token of a byte.
    size = len(json.dumps(body, ensure_ascii=False).encode(errors="replace"))
    size += TOOL_USE_TOKENS if body.get("tools") else 0
    named = [count for name in BUDGETS if (count := as_count(body.get(name))) is not None]
    budget = max(named, default=budget)
    prompts = len(body["prompt"]) if isinstance(body.get("prompt"), list) else 1
    choices = max(as_count(body.get(name)) or 1 for name in ("n", "best_of"))
    return TokenBounds(
        size + TEMPLATE_TOKENS, None if budget is None else budget * prompts * choices
    )

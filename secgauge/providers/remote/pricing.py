"""What an attempt cost: by the model's own prices, the reply's bill, or the genai-prices list."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from secgauge.providers.apis.base import Json, ParsedReply, Usage, tier_in
from secgauge.providers.remote.address import Address, is_loopback
from secgauge.providers.token_bounds import TokenBounds
from secgauge.schemas.model import BATCH_SHARE, ModelSpec

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

_SIZE_STEP = 32
_HALVED_IN_BATCH = ("openai", "anthropic")

# Nobody hosts these models but their makers, so any other address is a gateway to them.
_CLOSED_MODELS = {
    "openai": re.compile(r"gpt-[3-9]|o\d(-|$)|chatgpt-|codex-"),
    "anthropic": re.compile(r"claude-"),
    "google": re.compile(r"gemini-"),
    "deepseek": re.compile(r"deepseek-(chat|reasoner)$"),
}


class Pricing:
    """A model's own prices and, for one at an API's `address`, the known ones."""

    def __init__(
        self, model: ModelSpec, address: Address | None = None, in_batch: bool = False
    ) -> None:
        self._in_batch = in_batch
        self._name = model.name
        self._own = model.prices.in_batch() if in_batch and model.prices else model.prices
        self._per_request = self._own.per_request if self._own else None
        self._replies_hold_bill = False
        self._most: dict[tuple[object, ...], float | None] = {}
        self._lists: tuple[tuple[str | None, str | None], ...] = ()
        """The price lists to try, each by its provider's id or address."""
        if address is None:
            return
        service, url = address.service, address.base_url
        # Other servers' `usage.cost` need not be in dollars.
        self._replies_hold_bill = (
            service.price_list == "openrouter" or urlsplit(url).hostname == "openrouter.ai"
        )
        if self._own or service.price_list is None:
            return
        if service.is_usual(url) or service.compatible_api is None:
            self._lists = ((service.price_list, None),)
            return
        if url.startswith("https:") and not is_loopback(url):
            self._lists = ((None, url),)
        self._lists += tuple(
            (maker, None) for maker, names in _CLOSED_MODELS.items() if names.match(self._name)
        )

    @property
    def needs_loading(self) -> bool:
        return bool(self._lists)

    @property
    def has_prices(self) -> bool:
        """Whether there are prices to look in, though they may lack this model."""
        return bool(self._own or self._lists)

    def load(self) -> None:
        """Import the price list, which takes a moment."""
        self._listed(None)

    def of_attempt(
        self, body: Json, reply: ParsedReply, busy_s: float, is_billed: bool
    ) -> float | None:
        """Return an attempt's cost. `busy_s` is its share of the endpoint's busy time."""
        if self._own is None and self._replies_hold_bill and reply.usage.billed_usd is not None:
            return reply.usage.billed_usd
        if self._per_request is not None and not is_billed:
            return None
        by_token = self.of_tokens(reply.usage, tier_in(body) | reply.tier, reply.served_model)
        if self._own is None or self._own.per_hour is None:
            return by_token
        return (by_token or 0.0) + self._own.per_hour * busy_s / 3600

    def at_most(self, body: Json, bounds: TokenBounds) -> float | None:
        """Return the most that a request can cost by the token, or None if nothing limits it."""
        if self._per_request is not None:
            return self._per_request
        if bounds.output is None:
            return None
        # Rounded up, most requests of a cell have the same size, and are priced once.
        size = -(-bounds.input // _SIZE_STEP) * _SIZE_STEP
        tier = tier_in(body)
        key = (size, bounds.output, *tier.items())
        if key not in self._most:
            costs = (
                self.of_tokens(Usage(input=size, cache_writes=written, output=bounds.output), tier)
                for written in (0, size)
            )
            self._most[key] = max((cost for cost in costs if cost is not None), default=None)
        return self._most[key]

    def of_tokens(
        self, usage: Usage, tier: Mapping[str, str], served_model: str | None = None
    ) -> float | None:
        if self._per_request is not None:
            return self._per_request
        if usage.input is None or usage.output is None:
            return None
        cached = min(usage.cached or 0, usage.input)
        written = min(usage.cache_writes or 0, usage.input - cached)
        if own := self._own:
            if own.input is None or own.output is None:
                return None
            return (
                (usage.input - cached - written) * own.input
                + cached * (own.input if own.cached_input is None else own.cached_input)
                + written * (own.input if own.cache_write is None else own.cache_write)
                + usage.output * own.output
            ) / 1e6
        listed = self._listed(served_model)
        if listed is None:
            return None
        import genai_prices

        counts = genai_prices.Usage(
            input_tokens=usage.input,
            cache_read_tokens=cached,
            cache_write_tokens=written,
            output_tokens=usage.output,
        )
        provider, model = listed

        def price(context: Mapping[str, str]) -> float:
            return float(model.calc_price(counts, provider, price_context=context).total_price)

        try:
            # With `service_tier: batch`, the list gives the full price and no error.
            total = price({"processing": "batch"} if self._in_batch else tier)
            if self._in_batch and provider.id in _HALVED_IN_BATCH and total == price({}):
                total *= BATCH_SHARE  # The list lacks some models' batch prices.
        except ValueError:
            return None
        # The list has entries without any price.
        return total if total or self._name.endswith(":free") else None

    def _listed(self, served_model: str | None) -> "tuple[Provider, ModelInfo] | None":
        # An Azure deployment's name is its owner's choice, so the reply's name counts first.
        for name in filter(None, (served_model, self._name)):
            for provider_id, url in self._lists:
                if found := _look_up(name, provider_id, url):
                    return found
        return None


@cache
def _look_up(
    name: str, provider_id: str | None, url: str | None
) -> "tuple[Provider, ModelInfo] | None":
    from genai_prices.data_snapshot import get_snapshot

    with suppress(LookupError):
        return get_snapshot().find_provider_model(name, None, provider_id, url)
    return None

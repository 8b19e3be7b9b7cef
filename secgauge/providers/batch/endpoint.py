"""A model's batch API, with its results read and its errors worded as a live request's are."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from secgauge.providers.apis.base import Json
from secgauge.providers.base import EndpointError, Reply
from secgauge.providers.batch.anthropic import AnthropicBatches
from secgauge.providers.batch.base import BatchApi, BatchResult, BatchStatus
from secgauge.providers.batch.client import BatchClient, CallError
from secgauge.providers.batch.openai import OpenAiBatches
from secgauge.providers.remote.address import Address
from secgauge.providers.remote.exchange import Exchange, whole_reply
from secgauge.providers.remote.faults import RETRIED, Fault, FaultKind
from secgauge.providers.remote.pricing import Pricing
from secgauge.providers.remote.redaction import ApiReplyBuilder
from secgauge.providers.token_bounds import token_bounds
from secgauge.schemas.errors import SecgaugeError
from secgauge.schemas.settings import GenerateSettings

_APIS: dict[str | None, type[BatchApi]] = {"openai": OpenAiBatches, "anthropic": AnthropicBatches}


@dataclass(frozen=True)
class Ending:
    """How one request of a batch ended."""

    reply: Reply
    may_pass: bool
    """Whether it failed, and may succeed in another batch."""
    shared: SecgaugeError | None
    """The error to raise, if no other request would fare better."""


class BatchEndpoint:
    def __init__(self, address: Address) -> None:
        self._address, self._key = address, address.key()
        self._pricing = Pricing(address.model, address, in_batch=True)
        self._builders: dict[str, ApiReplyBuilder] = {}
        self.api = _APIS[address.service.batch_api](BatchClient(address))
        self.model = address.model

    def path(self, body: Json) -> str:
        """Return the path that a request would be posted to. Refuse one that cannot succeed."""
        self._address.service.check_request(self._address, body)
        return self._address.api.path(body)

    def worst_cost(self, body: Json) -> float | None:
        return self._pricing.at_most(body, token_bounds(body))

    def ending(
        self, result: BatchResult, body: Json, settings: GenerateSettings, sent_at: float
    ) -> Ending:
        assert result.status is not None
        content = json.dumps(result.payload).encode()
        exchange = whole_reply(result.status, content, self._address.api, body)
        return self._ending(exchange, body, settings, sent_at)

    def unanswered(
        self, cause: str, body: Json, settings: GenerateSettings, sent_at: float
    ) -> Ending:
        exchange = Exchange(fault=Fault(FaultKind.TRANSIENT, cause))
        return self._ending(exchange, body, settings, sent_at)

    def failure(self, status: BatchStatus, bodies: Sequence[Json]) -> str:
        """Return why a batch failed as a whole, without the key or the requests' prompts."""
        fault = Fault(FaultKind.PERMANENT, status.problem or "no reason is given")
        builder = self._builder(GenerateSettings(), "")
        prompts = {"messages": [each | {"model": None} for each in bodies]}
        said = builder.error_line(Exchange(fault=fault), prompts).rstrip(".")
        return f"{self.model.model}: batch {status.batch_id} failed ({said})."

    def error(self, failed: CallError, doing: str) -> EndpointError:
        """Return what the user is told of a call that will not be made again."""
        builder = self._builder(GenerateSettings(), "")
        if failed.fault.kind is FaultKind.UNREACHABLE:
            return builder.cannot_serve(failed.exchange)
        if failed.fault.kind in (FaultKind.BAD_KEY, FaultKind.NO_QUOTA, FaultKind.MOVED):
            return EndpointError(str(builder.reason_to_stop(failed.exchange, {})))
        place = f"{self.model.model} at {self._address.base_url}"
        return EndpointError(f"{place} could not {doing} ({builder.error_line(failed.exchange)}).")

    def _ending(
        self, exchange: Exchange, body: Json, settings: GenerateSettings, sent_at: float
    ) -> Ending:
        builder = self._builder(settings, self._address.api.path(body))
        attempt = builder.attempt(exchange, sent_at, in_flight=0)
        attempt.latency_s = attempt.in_flight = None
        is_billed = exchange.status == 200 and (attempt.outcome == "ok" or not exchange.fault)
        attempt.cost_usd = self._pricing.of_attempt(body, exchange.parsed, 0.0, is_billed)
        if is_billed and attempt.cost_usd is None and self._pricing.has_prices:
            attempt.most_cost_usd = self.worst_cost(body)
        may_pass = exchange.fault is not None and exchange.fault.kind in RETRIED
        shared = builder.reason_to_stop(exchange, body)
        return Ending(builder.reply(exchange, [attempt], body), may_pass, shared)

    def _builder(self, settings: GenerateSettings, path: str) -> ApiReplyBuilder:
        name = path + settings.model_dump_json()
        if name not in self._builders:
            url = self._address.base_url + path
            self._builders[name] = ApiReplyBuilder(self._address, self._key, settings, url)
        return self._builders[name]

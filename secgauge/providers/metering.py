"""What any provider's requests can cost, and sending them so that each attempt is charged."""

from collections.abc import Sequence
from dataclasses import dataclass

from secgauge.providers.base import Attempt, Provider, Receiver, Reply, Request
from secgauge.providers.permits import Permits, may_be_billed
from secgauge.providers.remote.scheduled import ScheduledProvider
from secgauge.providers.token_bounds import token_bounds
from secgauge.schemas.settings import GenerateSettings


def estimated_cost(
    provider: Provider, settings: GenerateSettings, input_tokens: int, output_tokens: int
) -> float | None:
    """Return the US dollars for one request, at the service tier that `settings` ask for."""
    if isinstance(provider, ScheduledProvider):
        return provider.cost(input_tokens, output_tokens, settings.extra)
    return provider.cost(input_tokens, output_tokens)


def most_cost(provider: Provider, settings: GenerateSettings, request: Request) -> float | None:
    """Return the most that one attempt can cost by the token, or None if that is unknown."""
    if isinstance(provider, ScheduledProvider):
        return provider.most_cost(request.body, token_bounds(request.body))
    bounds = token_bounds(request.body, settings.max_tokens)
    return None if bounds.output is None else provider.cost(bounds.input, bounds.output)


def asks_for_permits(provider: Provider) -> bool:
    """Return whether `send_metered` waits for a permit before each of this provider's attempts.

    Any other must be given only requests that have theirs, and one batch at a time.
    """
    return isinstance(provider, ScheduledProvider)


def takes_turns(provider: Provider) -> bool:
    """Return whether the models of this provider's endpoint must be asked one after another."""
    return not isinstance(provider, ScheduledProvider) or provider.swaps_models


def send_metered(
    provider: Provider,
    requests: Sequence[Request],
    settings: GenerateSettings,
    receiver: Receiver,
    permits: Permits,
) -> None:
    """Do `Provider.send`, and charge every attempt to `permits`."""
    if isinstance(provider, ScheduledProvider):
        provider.send(requests, settings, receiver, permits)
    else:
        provider.send(requests, settings, _Charging(provider, settings, receiver, permits))


@dataclass
class _Charging:
    provider: Provider
    settings: GenerateSettings
    receiver: Receiver
    permits: Permits

    def receive(self, request: Request, reply: Reply) -> None:
        for attempt in reply.attempts or [Attempt(0.0, reply.outcome, 0.0)]:
            is_cost_unknown = attempt.cost_usd is None and may_be_billed(attempt)
            # Without a cap, a plugin need not be able to price a request.
            if is_cost_unknown and hasattr(self.provider, "cost"):
                attempt.most_cost_usd = most_cost(self.provider, self.settings, request)
            self.permits.charge(request, attempt, is_cost_unknown)
        self.receiver.receive(request, reply)

    @property
    def stopping(self) -> bool:
        return self.receiver.stopping

    @property
    def interrupted(self) -> bool:
        return self.receiver.interrupted

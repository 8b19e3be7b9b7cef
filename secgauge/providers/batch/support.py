"""Which models can be asked in batches, found out without importing an HTTP client."""

from secgauge.providers.base import Provider
from secgauge.providers.remote.provider import RemoteProvider


def at_batch_price(provider: Provider) -> RemoteProvider | None:
    """Return the provider with the prices of its batch API, or None if it has no such API."""
    if not isinstance(provider, RemoteProvider):
        return None
    service, model = provider.address.service, provider.address.model
    # A batch takes no time of ours, so an hourly price says nothing of what it costs.
    if service.batch_api is None or (model.prices and model.prices.per_hour):
        return None
    return RemoteProvider(service, model, in_batch=True)

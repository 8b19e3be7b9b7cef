"""Getting responses through a provider's batch API."""

"""Private. Reaching a model over HTTP: addresses, pacing, faults, retries and cost."""

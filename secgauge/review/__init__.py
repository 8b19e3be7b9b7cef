"""Private. Checking scores by other means: blind human review, and probes of the judge."""

"""Private. Statistics over finished runs: comparisons, ranks and explanations."""

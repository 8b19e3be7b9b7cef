"""Private. The dataset stage: benchmarks are found, fetched and read into items."""

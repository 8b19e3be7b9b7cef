"""Private. Benchmark definitions and built-in suites; no code."""

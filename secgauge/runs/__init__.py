"""Private. From a suite to a finished run: planning, executing, and the run's tables."""

"""Private. The Prefect flows, which run the graph's stages as Prefect tasks."""

import os

# Prefect reads these when it is imported, and hands them on to the servers that it starts.
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
os.environ.setdefault("PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY", "false")
os.environ.setdefault("DO_NOT_TRACK", "1")

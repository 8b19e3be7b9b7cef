"""Private. The store: artifacts, responses and runs as files, and the SQL views over them."""

from secgauge.store.layout import Store

__all__ = ["Store"]

"""Private. The built-in extractors. Each module adds its own to the registry when imported."""

"""Private. What the layers agree on: specs, table schemas, views, keys and errors."""

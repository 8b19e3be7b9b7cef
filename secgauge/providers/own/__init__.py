"""Private. The user's own system as a model: a Python function, or a service over HTTP."""

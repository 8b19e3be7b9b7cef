"""Private. The score stage: each answer against its gold."""

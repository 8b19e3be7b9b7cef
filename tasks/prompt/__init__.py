"""Private. The prompt stage: items become the messages that a model is sent."""

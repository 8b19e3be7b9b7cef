"""Private. Asking a model for verdicts, and checking what it replies."""

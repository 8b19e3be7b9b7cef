"""Private. The wire formats: what to put in a request body, and how to read the reply."""

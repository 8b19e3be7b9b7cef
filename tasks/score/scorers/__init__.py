"""Private. The built-in scorers. Every module here is imported, and adds its own."""

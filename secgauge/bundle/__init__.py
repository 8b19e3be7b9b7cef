"""Private. Bundles: a run in one file, from which anyone can recompute its numbers."""

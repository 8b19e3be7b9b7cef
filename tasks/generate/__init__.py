"""Private. The generate stage, and the one way in which any stage gets a model's responses."""

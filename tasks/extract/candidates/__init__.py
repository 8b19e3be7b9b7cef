"""Private. What could be an answer in each format, wherever it stands in a text."""

"""Private. The six stages, as plain functions, and the graph that joins them."""

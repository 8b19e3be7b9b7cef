"""Private. The fields of each stage. A default here is the standard pipeline's value."""

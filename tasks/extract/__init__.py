"""Private. The extract stage: from a raw response to an answer, a status and a rule."""

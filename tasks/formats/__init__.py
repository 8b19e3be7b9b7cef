"""Private. Answer formats: what each one's gold looks like, and how the standard treats it."""

"""What decides, for a whole run, which request may be sent next."""

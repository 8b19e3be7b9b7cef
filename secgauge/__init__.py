"""Evaluate language models on cybersecurity work, with every pipeline choice explicit."""

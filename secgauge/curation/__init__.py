"""Private. Item quality, subsets, holdouts and evidence of contamination."""

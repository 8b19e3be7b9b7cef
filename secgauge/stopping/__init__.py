"""`--until`: asking a run's items only until its questions are decided."""

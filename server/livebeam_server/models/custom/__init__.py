"""Models that are not checkpoints: an operator's own object, or a table of probabilities."""

"""Scores candidates against references. `scorer.py` is the way in."""

"""The searches, on NumPy arrays. beam.py holds the algorithm."""

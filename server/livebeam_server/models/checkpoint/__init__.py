"""Finds a model's files, and reads its settings and weights."""

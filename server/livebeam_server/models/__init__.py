"""Checkpoints, and one file for each architecture."""

"""Runs one model's searches in shared steps, synchronously, in a process of its own."""

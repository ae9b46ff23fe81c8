"""Keeps from a model what it would damage, puts that back afterwards, and checks the result."""

"""Live sessions: a growing source becomes a track for each language."""

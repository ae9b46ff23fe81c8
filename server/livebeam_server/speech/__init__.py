"""Sound: its features, and where in it there are voices and words."""

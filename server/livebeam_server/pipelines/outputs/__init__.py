"""Makes what an engine finds into text, words and warnings."""

"""From a text to segments and tokens, and from tokens back to settled text and tails."""

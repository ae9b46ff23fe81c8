"""Lists of choices: their tree of tokens, and the search within it."""

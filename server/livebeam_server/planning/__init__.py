"""Which model, which languages and which limits a call gets."""

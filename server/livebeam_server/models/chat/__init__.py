"""What a language model reads around a text."""

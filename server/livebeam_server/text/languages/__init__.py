"""What is known of each language, and how its tag is read."""

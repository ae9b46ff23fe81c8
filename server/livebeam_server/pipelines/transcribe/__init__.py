"""Live speech: audio becomes a transcript whose words settle."""

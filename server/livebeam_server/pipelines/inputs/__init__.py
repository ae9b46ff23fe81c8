"""Makes a request's text into the segments that an engine searches."""

"""The front's end of each engine: starts it, sends it segments, and shares it among calls."""

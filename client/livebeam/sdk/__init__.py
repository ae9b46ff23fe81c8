"""The clients, and what they send and return. `livebeam.__all__` lists what is public."""

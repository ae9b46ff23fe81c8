"""The asyncio side: a request becomes segments, and their steps become updates."""

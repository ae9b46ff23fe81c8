"""Runs one model's searches in shared steps, in a process of its own.

handle.py, mailbox.py and decoding.py are its asyncio edge, in the server's process. The rest is
synchronous, and runs in the engine's.
"""

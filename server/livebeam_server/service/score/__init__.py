"""The Score call, which runs in worker processes."""

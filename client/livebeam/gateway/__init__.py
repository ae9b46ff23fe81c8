"""The HTTP gateway to a server: JSON calls and the browser page, over the public SDK alone."""

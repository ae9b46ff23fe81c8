"""The browser display: a static page, and an HTTP bridge from it to the gRPC server."""

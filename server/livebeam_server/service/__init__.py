"""gRPC: validates and admits requests, and turns messages into domain values and back."""

"""Stubs generated from protos/livebeam/v1 by `make stubs`."""

"""The `livebeam` commands, and what they share.

A command is a module with `add_parser(subparsers)` and `run(args)`, named in `cli.COMMANDS`. It
imports gRPC, protobuf and Rich only once its private server is starting, so the two load together.
"""

"""The C extensions, one for each folder here. Either may be missing from an install."""

"""The commands that software effort estimation adds to `metaopt`."""

"""The `metaopt` command, one thin file for each subcommand."""

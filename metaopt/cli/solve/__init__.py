"""`metaopt solve`: the command's words become a `Job`, whose run leaves a folder and a summary."""

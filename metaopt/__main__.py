"""`python -m metaopt` is the `metaopt` command."""

from metaopt.cli.main import main

if __name__ == "__main__":
    main()

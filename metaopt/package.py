"""The names by which metaopt knows itself and its own code."""

DISTRIBUTION = "metaopt-numba"
PACKAGES = "metaopt", "metaopt_problems"
RUN_FROM = "__metaopt_source__"  # in a user's module that we ran for a spec: the bytes of its file


def is_ours(module: str | None) -> bool:
    """Whether a module is part of metaopt."""
    return isinstance(module, str) and module.partition(".")[0] in PACKAGES


def is_framework(module: str | None) -> bool:
    """Whether a module is part of the framework, and not of a plugin such as our own problems."""
    return isinstance(module, str) and module.partition(".")[0] == PACKAGES[0]

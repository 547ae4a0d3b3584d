"""The names by which metaopt knows itself and its own code."""

DISTRIBUTION = "metaopt-numba"
PACKAGES = "metaopt", "metaopt_problems"


def is_ours(module: str | None) -> bool:
    """Whether a module is part of metaopt."""
    return isinstance(module, str) and module.partition(".")[0] in PACKAGES

"""What a result was computed with."""

import platform
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

from metaopt.package import DISTRIBUTION

_PACKAGES = (DISTRIBUTION, "numpy", "numba", "llvmlite", "scipy", "pandas", "scikit-learn", "matplotlib")


def environment(*plugins: str) -> dict[str, str]:
    """The versions of Python, of the libraries that a result may depend on and of more packages, and the platform."""
    found = {"python": platform.python_version()}
    for package in dict.fromkeys(filter(None, _PACKAGES + plugins)):
        with suppress(PackageNotFoundError):
            found["metaopt" if package == DISTRIBUTION else package] = version(package)
    return found | {"platform": f"{platform.system()} {platform.machine()}"}

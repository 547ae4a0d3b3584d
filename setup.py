"""The metadata is in setup.cfg, which cannot search two roots for packages."""

from setuptools import find_namespace_packages, setup

ROOTS = {".": "metaopt", "problems": "metaopt_problems"}

setup(
    packages=[
        package
        for root, top in ROOTS.items()
        for package in find_namespace_packages(root, include=[top, f"{top}.*"], exclude=["*.__pycache__"])
    ]
)

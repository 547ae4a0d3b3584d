"""The metadata is in setup.cfg, which cannot search two roots for packages."""

from setuptools import find_packages, setup

setup(packages=find_packages(include=["metaopt", "metaopt.*"]) + find_packages("problems"))

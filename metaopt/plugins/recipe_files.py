"""The local files that a problem is built from: their contents, their hash, and the same problem somewhere else."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from metaopt.core.problem import Recipe
from metaopt.errors import InputError
from metaopt.plugins.user_code import local_sources, split_source, write_files


def paths(recipe: Recipe) -> dict[str, Path]:
    """The file that each of the recipe's file parameters names."""
    return {name: split_source(getattr(recipe, name))[0] for name in recipe.files()}


def read_files(recipe: Recipe) -> dict[str, bytes]:
    """The contents by `parameter/file name`. A Python file brings the modules beside it that it imports."""
    contents: dict[str, bytes] = {}
    for name, path in paths(recipe).items():
        if not path.is_file():
            raise InputError(f"there is no file {path}")
        files = local_sources(path) if path.suffix.lower() == ".py" else {path.name: path.read_bytes()}
        contents |= {f"{name}/{relative}": content for relative, content in files.items()}
    return contents


def hashes(contents: Mapping[str, bytes]) -> dict[str, str]:
    """The SHA-256 of each file of `read_files`."""
    return {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}


def moved(recipe: Recipe, places: Mapping[str, Path]) -> Recipe:
    """The same recipe, with its file parameters naming other paths."""
    objects = {name: split_source(getattr(recipe, name))[1] for name in places}
    return replace(recipe, **{name: f"{path}:{objects[name]}".removesuffix(":") for name, path in places.items()})


def unpack(recipe: Recipe, contents: Mapping[str, bytes], folder: Path) -> Recipe:
    """Write the contents from `read_files` into a folder, and return the recipe that is built from those copies."""
    write_files(contents, folder)
    return moved(recipe, {name: folder / name / path.name for name, path in paths(recipe).items()})

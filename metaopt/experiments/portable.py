"""Problems in a form that travels to a worker, which may share no disk with the command."""

from __future__ import annotations

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from metaopt.core.problem import Problem, Recipe
from metaopt.errors import InputError
from metaopt.experiments.plan import digest
from metaopt.package import is_ours
from metaopt.plugins import recipe_files


class PortableProblem:
    """Equal ones give the same problem."""

    def problem(self) -> Problem:
        raise NotImplementedError

    def users_objects(self) -> list[object]:
        """See `Task.users_objects`."""
        raise NotImplementedError


@dataclass(frozen=True)
class PortableRecipe(PortableProblem):
    """A recipe with the contents of its files, from which a worker builds the problem."""

    recipe: Recipe
    digest: str  # of the contents, if there are any
    contents: dict[str, bytes] = field(compare=False, repr=False)

    @classmethod
    def of(cls, recipe: Recipe, read: dict[Any, tuple[str, dict[str, bytes]]]) -> PortableRecipe:
        """`read` remembers files, so that all the settings of a sweep share one copy."""
        paths = tuple(recipe_files.paths(recipe).items())
        if paths not in read:
            contents = recipe_files.read_files(recipe)
            read[paths] = digest(json.dumps(recipe_files.hashes(contents)).encode()), contents
        return cls(recipe_files.moved(recipe, {name: path.absolute() for name, path in paths}), *read[paths])

    def problem(self) -> Problem:
        """Build the problem once for each thread, since an objective may keep scratch space."""
        return _build(self, threading.get_ident())[0]

    def users_objects(self) -> list[object]:
        return [] if is_ours(type(self.recipe).__module__) else [type(self.recipe)]


@lru_cache(maxsize=64)
def _build(portable: PortableRecipe, thread: int) -> tuple[Problem, TemporaryDirectory[str] | None]:
    """Build from the files themselves if they are here and unchanged, and otherwise from a folder of copies."""
    here = None
    with suppress(InputError, OSError):
        here = recipe_files.read_files(portable.recipe)
    if here == portable.contents:
        return portable.recipe.build(), None
    folder = TemporaryDirectory(prefix="metaopt-")
    return recipe_files.unpack(portable.recipe, portable.contents, Path(folder.name)).build(), folder


@dataclass(frozen=True)
class PortableObject(PortableProblem):
    """A `Problem` of the user's own code, which travels as it is."""

    original: Problem

    def problem(self) -> Problem:
        return self.original

    def users_objects(self) -> list[object]:
        return [self.original]

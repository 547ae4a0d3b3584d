"""Problems in a form that travels to a worker, which may share no disk with the command."""

from __future__ import annotations

import json
import pickle
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from metaopt.core.problem import Problem, Recipe
from metaopt.errors import InputError
from metaopt.experiments.plan import digest
from metaopt.plugins import recipe_files

_building = threading.Lock()  # running a user's file changes sys.path and sys.modules


class PortableProblem:
    """Equal ones give the same problem."""

    def problem(self) -> Problem:
        """Built once for each thread, since an objective may keep scratch space."""
        return _built(self, threading.get_ident())[0]

    def build(self) -> tuple[Problem, Any]:
        """The problem, and whatever must live as long as it does."""
        raise NotImplementedError


@lru_cache(maxsize=64)
def _built(portable: PortableProblem, thread: int) -> tuple[Problem, Any]:
    with _building:
        return portable.build()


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

    def build(self) -> tuple[Problem, Any]:
        """From the files themselves, with their neighbours, if they are here and unchanged. Otherwise from copies."""
        here = None
        with suppress(InputError, OSError):
            here = recipe_files.read_files(self.recipe)
        if here == self.contents:
            return self.recipe.build(), None
        folder = TemporaryDirectory(prefix="metaopt-")
        return recipe_files.unpack(self.recipe, self.contents, Path(folder.name)).build(), folder


@dataclass(frozen=True)
class PortableObject(PortableProblem):
    """A `Problem` made in Python. It is pickled only if it has to leave this process."""

    original: Problem

    def build(self) -> tuple[Problem, Any]:
        return self.original, None

    def __reduce__(self) -> tuple[Any, ...]:
        return PickledProblem, (self.pickled,)

    @cached_property
    def pickled(self) -> bytes:
        import cloudpickle

        try:
            return cloudpickle.dumps(self.original)
        except Exception as error:
            raise InputError(f"this problem cannot be sent to another process ({error}): use workers=1") from error


@dataclass(frozen=True)
class PickledProblem(PortableProblem):
    """A `Problem` that was made in Python, and so has no recipe."""

    pickled: bytes

    def build(self) -> tuple[Problem, Any]:
        return pickle.loads(self.pickled), None

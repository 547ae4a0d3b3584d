"""Problems in a form that travels to a worker, which may share no disk with the command."""

from __future__ import annotations

import json
import pickle
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.problem import Problem, Recipe
from metaopt.core.spaces.encoding import from_unit
from metaopt.engine.constraints.limits import read_constraints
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

    @property
    def fingerprint(self) -> str:
        """Having no file to hash, it is known by its box, its start, and its values and violations at fixed points."""
        problem, box = self.original, self.original.space
        shares = (
            np.outer([1, 2, 3, 1], np.sqrt(np.arange(box.searched.dim) + 2.1)) % 1
        )  # the first point twice, to show noise
        points = from_unit(box, shares)
        start = None if problem.x0 is None else box.encode(problem.x0, "x0").tolist()
        parts = [box.lower.tolist(), box.upper.tolist(), box.integer.tolist(), problem.maximize, start]
        for each in read_constraints(problem.constraints, box.dim):
            parts.append(_probe(partial(_limited, each, box), points) + repr([each.lower, each.upper]))
        return digest(repr([*parts, _probe(lambda rows: problem.outputs(rows).sum(axis=1), points)]).encode())


def _limited(constraint: Any, space: Any, rows: Floats) -> Floats:
    if constraint.fun is None:
        return (constraint.matrix @ rows.T).sum(axis=0)
    return np.array([constraint.values(x).sum() for x in space.form.each(rows.copy())])


def _probe(function: Callable[[Floats], Floats], points: Floats) -> str:
    try:
        values = [f"{value:.10g}" for value in function(points)]
    except Exception as error:  # the runs will record it
        return type(error).__name__
    return " ".join(values) if values[0] == values[-1] else "noisy"


@dataclass(frozen=True)
class PickledProblem(PortableProblem):
    pickled: bytes

    def build(self) -> tuple[Problem, Any]:
        return pickle.loads(self.pickled), None

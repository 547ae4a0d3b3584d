"""A run in one .npz file: its arrays, and a JSON header that says how they fit together.

The inner state serves only the code and the settings that made it. Beside it stands the run's `Progress`, from which
any later release can go on.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from metaopt.compiler.fingerprint import fingerprint
from metaopt.core import entry_points
from metaopt.core.algorithm import Algorithm
from metaopt.core.problem import Problem
from metaopt.engine.costly.replay import Progress
from metaopt.engine.plain_data import Packer, UnknownClass, Unpacker
from metaopt.engine.run import Run
from metaopt.errors import InputError
from metaopt.files.atomic import replacing
from metaopt.files.storage import check_format, our_version
from metaopt.plugins import registry

FORMAT = 2


def save(path: Path, run: Run, identity: Mapping[str, Any], logged: int = 0) -> None:
    """Store a run between two steps, atomically. `identity` is plain JSON that `restore` must be given again."""
    packer, result = Packer(), run.result
    packer.arrays.update(best=result.row, history=result.history, edges=run.problem.space.edges)
    header = {"format": FORMAT, "identity": identity, "terms": _terms(run), "run": packer.pack(run.snapshot())}
    header |= {"objects": packer.objects, "evals": run.nfev, "logged": logged, "elapsed": run.elapsed}
    with replacing(path) as scratch:
        np.savez(scratch, header=np.frombuffer(json.dumps(header, allow_nan=False).encode(), np.uint8), **packer.arrays)


def restore(path: Path, run: Run, identity: Mapping[str, Any]) -> tuple[bool, Progress]:
    """Bring a new run to the step that was stored. False, with the run untouched, if the state no longer fits it."""
    with _reading(path) as (header, arrays):
        if changed := [name for name, value in identity.items() if header["identity"].get(name) != value]:
            raise InputError(f"{path} was written with other settings: they differ in {', '.join(changed)}")
        if header["format"] == 1:
            return False, _progress_of_0_1(header, arrays, run.problem)
        if not np.array_equal(arrays["edges"], run.problem.space.edges):
            raise InputError(f"{path} was written for other bounds than the problem has now")
        counts = int(header["evals"]), int(header["logged"]), float(header["elapsed"])
        progress = Progress(arrays["best"].reshape(-1, run.problem.dim), arrays["history"].reshape(-1, 2), *counts)
        snapshot = _snapshot(header, arrays) if header["terms"] == _terms(run) else None
    if snapshot is None or list(map(list, snapshot)) != list(map(list, run.snapshot())):
        return False, progress
    run.restore(snapshot)
    return True, progress


@contextmanager
def _reading(path: Path) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    with path.open("rb") as file:
        try:
            with np.load(file, allow_pickle=False) as stored:
                arrays = dict(stored)
            header = json.loads(arrays["header"].tobytes())
            check_format(path, header.get("format"), FORMAT)
            yield header, arrays
        except (InputError, MemoryError):
            raise
        except Exception as error:  # zipfile, zlib and NumPy have many ways to say it
            raise InputError(f"{path} is damaged: remove it, and the run will resume from what else it kept") from error


def _terms(run: Run) -> list[Any]:
    """What the inner state depends on."""
    s = run.settings
    return [_code(run.algorithm), s.max_evals, s.target, s.patience, s.batch, s.noisy]


@cache
def _code(algorithm: Algorithm) -> str:
    return fingerprint(algorithm, our_version())


def _snapshot(header: dict[str, Any], arrays: dict[str, Any]) -> Any:
    with suppress(UnknownClass):
        return Unpacker(header["objects"], arrays).unpack(header["run"])
    for name in entry_points.registered(entry_points.ALGORITHMS):  # a scheduler may have asked for another algorithm
        with suppress(InputError):
            registry.load(entry_points.ALGORITHMS, name)
    with suppress(UnknownClass):
        return Unpacker(header["objects"], arrays).unpack(header["run"])


def _progress_of_0_1(header: dict[str, Any], arrays: dict[str, Any], problem: Problem) -> Progress:
    """Release 0.1.0 kept the best point in the unit cube, on a linear scale and without the fixed coordinates."""
    objects, space = header["objects"], problem.space
    items = next(each["items"] for each in objects if each.get("name") == "Ledger")
    now, shares, history = (arrays[objects[items[key]["object"]]["name"]] for key in ("now", "best_point", "history"))
    low, high = space.lower - 0.5 * space.integer, space.upper + 0.5 * space.integer
    point = space.lower.copy()
    point[space.free] = (1 - shares) * low[space.free] + shares * high[space.free]
    point = np.where(space.integer, np.rint(point), point).clip(space.lower, space.upper)
    best = point[None] if now["best_at"] else np.zeros((0, space.dim))
    return Progress(best, history[: now["entries"]] * (1.0, now["sign"]), int(now["evals"]), 0, header["elapsed"])

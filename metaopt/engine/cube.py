"""The unit cube of one run: how its rows become points, which are moved onto the linear constraints."""

from metaopt.compiler.closures import TABLE, Handle, Pinned, Signature, invoke
from metaopt.core.arrays import Floats
from metaopt.core.constraints import Constraint
from metaopt.core.jit import kernel
from metaopt.core.limits import MAX_POP
from metaopt.core.spaces.encoding import chunk_rows, decoder
from metaopt.core.spaces.space import Space
from metaopt.engine.linear import Matrix, project, read_linear

DECODE = Signature(TABLE, TABLE)

_WORK_AT_ONCE = 50_000_000  # steps of projection, which take about a tick


class Cube:
    """The closures that decode rows, for the compiled loop and for samples.

    Attributes:
        space: The problem's space, with each choice's options dealt to its bins.
        matrix: Of the linear constraints, if there are any.
        decode: The closure `decode(trial, points)`, which clips `trial` in place and writes the points.
        project: The same, but it first moves `trial` onto the linear constraints. Without a projection it is `decode`.
        chunk: How many points fit in the processor's first cache.
        at_once: How many points can be projected between two looks at the clock.
    """

    def __init__(self, space: Space, constraints: list[Constraint]) -> None:
        self.space = space
        self.constraints = constraints
        self.chunk = chunk_rows(space)
        self.at_once = MAX_POP
        self.matrix: Matrix | None = None
        function, encoding = decoder(space)
        last = self._encoding = Pinned(encoding)
        self.decode = self.project = last.bind(function, DECODE)
        if linear := [each for each in constraints if each.fun is None]:
            self.matrix, projection = read_linear(linear, space)
            if projection is not None:
                self.at_once = min(max(_WORK_AT_ONCE // projection.most_work, 1), MAX_POP)
                self._projection = Pinned(projection)
                last = self._steps = Pinned((self.decode, self._projection.bind(project, DECODE)))
                function = _decode_and_project
                self.project = last.bind(function, DECODE)
        self._to_points = last.caller(function, DECODE)

    def __reduce__(self) -> tuple[type, tuple[Space, list[Constraint]]]:
        return Cube, (self.space, self.constraints)

    def to_points(self, trial: Floats, points: Floats) -> None:
        """Call `project` from Python."""
        self._to_points((trial, points))


@kernel
def _decode_and_project(steps: tuple[Handle, Handle], trial: Floats, points: Floats) -> None:
    decode, project = steps
    invoke(decode, trial, points)
    invoke(project, trial, points)
    invoke(decode, trial, points)

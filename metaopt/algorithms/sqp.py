"""Sequential quadratic programming on finite differences, restarted.

Nocedal and Wright (2006), "Numerical optimization", algorithm 18.3: each step minimises a quadratic model of the
Lagrangian under the linearised constraints, and a line search on the l1 merit function decides how much of it to take.

Departures, and choices that the book leaves open:
- The linearised constraints are elastic. While they contradict each other, a step only lowers their violation.
- Each constraint has its own penalty in the merit function, so their units do not matter.
- A step that leaves its active constraints gets second-order corrections, which cost one evaluation each. They aim a
  little inside an inequality, so that feasible points are found on the way, and not only in the limit.
- The Hessian is a damped, self-scaling BFGS matrix. For residuals it is that of Gauss and Newton while steps gain a
  fifth of the sum of squares (Fletcher and Xu 1987).
- Differences are forward until a line brings no gain, and then central. A failed point there is taken for a bound.
- A descent also ends when it falls too slowly to beat the incumbent. `descent.py` says where the next one begins.
"""

import math

import numpy as np

from metaopt.algorithms.descent import RestartedDescent
from metaopt.algorithms.operators.linearization import make_batch, make_linearization
from metaopt.algorithms.sqp_steps import SqpState, tell
from metaopt.core.algorithm import SearchTask, scalars
from metaopt.core.arrays import Floats


class Sqp(RestartedDescent):
    """Sequential quadratic programming on finite differences, restarted. For smooth functions with constraints."""

    tell = tell

    def begin(self, task: SearchTask, point: Floats, outputs: Floats | None = None) -> SqpState:
        model = make_linearization(task, point, outputs)
        dim, count = len(model.axes), len(model.norms)
        return SqpState(
            *make_batch(model),
            model=model,
            best_point=point.copy(),
            best_outputs=model.values.copy(),
            move=np.zeros(dim),
            change=np.zeros(dim),
            multipliers=np.zeros(count),
            penalties=np.zeros(count),
            weights=np.zeros(count),
            excess=np.zeros(count + 2 * dim),
            now=scalars(
                incumbent=task.best_cost,
                gain=math.inf,  # of the last line, in merit
                reach=1.0,  # about how long the last steps were
                merit=0.0,  # at the start of this line
                best=0.0,  # on it
                lowest=0.0,  # at the present share of the step, with its corrections
                **dict.fromkeys(("slope", "length", "share", "worst"), 0.0),
                **dict.fromkeys(("moved", "restoring", "trials", "corrections", "lines", "slow"), 0),
            ),
        )

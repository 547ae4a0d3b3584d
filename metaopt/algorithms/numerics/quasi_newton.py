"""The Hessian of a Lagrangian, learned from the steps of a descent.

Powell (1978), "A fast algorithm for nonlinearly constrained optimization calculations", with the self-scaling of
Al-Baali (1998), which only ever shrinks the matrix: BFGS soon mends too small a curvature, but not too large a one.
"""

from metaopt.compiler.operations import vrange
from metaopt.core.arrays import Floats
from metaopt.core.jit import kernel
from metaopt.core.population import dot

_LEAST_SCALE = 0.1
_LEAST_CURVATURE = 0.2  # along a step, as a share of what the matrix had: this keeps it positive definite


@kernel
def set_identity(hessian: Floats, scale: float) -> None:
    """Begin anew, from a multiple of the identity."""
    for k in range(len(hessian)):
        for j in vrange(len(hessian)):
            hessian[k, j] = scale if j == k else 0.0


@kernel
def damped_bfgs(hessian: Floats, move: Floats, change: Floats, curved: Floats) -> None:
    """Learn from a step, s, and the change of the gradient over it, y. It overwrites `change` and `curved`."""
    for k in range(len(hessian)):
        curved[k] = dot(hessian[k], move)
    found = dot(move, change)
    expected = dot(move, curved)
    scale = min(max(found / expected, _LEAST_SCALE), 1.0)
    expected *= scale
    theta = 1.0 if found >= _LEAST_CURVATURE * expected else (1.0 - _LEAST_CURVATURE) * expected / (expected - found)
    for k in vrange(len(hessian)):
        curved[k] *= scale
        change[k] = theta * change[k] + (1.0 - theta) * curved[k]
    found = dot(move, change)
    for k in range(len(hessian)):
        gained = change[k] / found
        lost = curved[k] / expected
        for j in vrange(len(hessian)):
            hessian[k, j] = scale * hessian[k, j] + gained * change[j] - lost * curved[j]

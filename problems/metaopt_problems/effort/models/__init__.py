"""Effort models, found through the entry-point group `metaopt_problems.models`."""

from metaopt.plugins import registry
from metaopt_problems.effort.models.base import MODELS, Model

__all__ = ["MODELS", "Model", "create"]


def create(spec: str, **params: object) -> Model:
    """The plain model that a spec such as `gp:pop=300` names. It imports scikit-learn only if it uses it."""
    return registry.create(MODELS, spec, **params)

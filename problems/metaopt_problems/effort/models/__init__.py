"""Effort models, found through the entry-point group `metaopt_problems.models`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from metaopt.core.spec import parse_spec
from metaopt.plugins import registry

if TYPE_CHECKING:
    from metaopt_problems.effort.models.base import Model
    from metaopt_problems.effort.models.regressor import Regressor

MODELS = "metaopt_problems.models"


def create(spec: str, **params: Any) -> Model:
    """The plain model that a spec such as `gp:pop=300` names. It imports scikit-learn only if it uses it."""
    return registry.create(MODELS, spec, **params)


def model(spec: str = "auto", seed: int | None = 0, **params: Any) -> Regressor:
    """The scikit-learn regressor that a spec such as `gp:pop=300,generations=100` names."""
    from metaopt_problems.effort.models.regressor import Regressor

    return Regressor(parse_spec(spec)[0], seed, **create(spec, **params).changed)

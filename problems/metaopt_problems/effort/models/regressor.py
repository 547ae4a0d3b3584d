"""The one scikit-learn wrapper, around any registered effort model."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from metaopt.core.arrays import Floats
from metaopt.core.parameters import parameters
from metaopt.core.seeds import choose_seed
from metaopt.core.spec import parse_spec
from metaopt.errors import unknown
from metaopt.plugins import registry
from metaopt_problems.effort.models import MODELS, create
from metaopt_problems.effort.models.base import Fitted
from metaopt_problems.effort.models.inputs import as_efforts, as_inputs, like_inputs
from metaopt_problems.effort.validation.intervals import check_level


class Regressor(RegressorMixin, BaseEstimator):
    """An effort model by its registered name. Its parameters are the model's, with `name` and `seed`.

    `X` is a DataFrame of the inputs alone, or an array whose first column is the size.
    """

    def __init__(self, name: str = "auto", seed: int | None = 0, **params: Any) -> None:
        self.name, self.seed, self._params = name, seed, params

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        defaults = {name: each.default for name, each in parameters(registry.load(MODELS, self.name)).items()}
        return {"name": self.name, "seed": self.seed} | defaults | self._params

    def set_params(self, **params: Any) -> Self:
        name, seed = params.pop("name", self.name), params.pop("seed", self.seed)
        declared = parameters(registry.load(MODELS, name))
        if strays := params.keys() - declared.keys():
            raise unknown(f"{name} parameter", min(strays), declared)
        self._params = (self._params if name == self.name else {}) | params
        self.name, self.seed = name, seed
        return self

    def fit(self, X: Any, y: ArrayLike) -> Self:
        inputs = as_inputs(X)
        model = create(self.name, **self._params)
        self.trained_ = model.train(inputs, as_efforts(y, len(inputs)), choose_seed(self.seed))
        if (least := inputs.iloc[:, 0].min()) <= 0:
            advice = "give sizes unscaled, and NaN where one is unknown"
            warnings.warn(f"{inputs.columns[0]} holds {least:g}, so it is not used as the size: {advice}", stacklevel=2)
        self.n_features_in_ = inputs.shape[1]
        self._columns = list(X.columns if isinstance(X, pd.DataFrame) else inputs.columns)
        if isinstance(X, pd.DataFrame):
            self.feature_names_in_ = np.array(X.columns, object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    @property
    def fitted_(self) -> Fitted:
        """What the model itself learned."""
        check_is_fitted(self)
        return self.trained_.fitted

    def predict(self, X: Any) -> Floats:
        """Effort in the unit of `y`: always positive and finite."""
        inputs = self._inputs(X)
        return self.trained_.predict(inputs)

    def predict_raw(self, X: Any) -> Floats:
        """The method's own estimates, which for some published methods can be negative."""
        return self.fitted_.predict(self._inputs(X))

    def predict_interval(self, X: Any, level: float = 0.8) -> tuple[Floats, Floats]:
        """The low and high ends of the interval. The first call cross-validates on the training projects."""
        check_level(level)
        estimate = self.predict(X)
        return self.trained_.residuals.interval(estimate, level)

    def describe(self) -> str:
        """What was learned, in words or as a formula."""
        return self.fitted_.describe() or self.trained_.model.spec

    def _inputs(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        by_position = isinstance(X, pd.DataFrame) and not hasattr(self, "feature_names_in_")
        return like_inputs(X.to_numpy() if by_position else X, self.trained_.X, self._columns)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        tags.target_tags.positive_only = True
        return tags

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        settings = {"seed": self.seed} | self._params
        return f"Regressor({self.name!r}, {', '.join(f'{key}={value!r}' for key, value in settings.items())})"


def model(spec: str = "auto", seed: int | None = 0, **params: Any) -> Regressor:
    """The scikit-learn regressor that a spec such as `gp:pop=300,generations=100` names."""
    return Regressor(parse_spec(spec)[0], seed, **create(spec, **params).changed)

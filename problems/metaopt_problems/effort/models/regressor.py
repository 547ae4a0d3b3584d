"""The one scikit-learn wrapper, around any registered effort model."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d

from metaopt.core import entry_points
from metaopt.core.arrays import Floats
from metaopt.core.parameters import parameters
from metaopt.core.seeds import choose_seed
from metaopt.core.spec import parse_spec
from metaopt.errors import InputError, unknown
from metaopt.files.dates import are_dates, read_dates
from metaopt.plugins import registry
from metaopt_problems.effort.models import MODELS, create
from metaopt_problems.effort.models.base import Fitted
from metaopt_problems.effort.models.inputs import Inputs, as_efforts, as_inputs, like_inputs
from metaopt_problems.effort.models.naive import BASELINES
from metaopt_problems.effort.validation.intervals import check_level, size_spread
from metaopt_problems.effort.validation.remaining import Days, find_peers, promptness, with_usual_size
from metaopt_problems.effort.validation.totals import Total

# These use only the size among the made-up columns of scikit-learn's checks, and so score poorly there.
_ON_SIZE_ALONE = (*BASELINES, "cocomo2", "cocomo81")


class Regressor(RegressorMixin, BaseEstimator):
    """An effort model by its registered name. Its parameters are the model's, with `name` and `seed`.

    `X` is a DataFrame of the inputs alone, or an array whose first column is the size.
    """

    name: str
    seed: int | None
    _params: dict[str, object]

    def __init__(self, name: str = "auto", seed: int | None = 0, **params: object) -> None:
        self.__dict__.update(name=name, seed=seed, _params=params)

    @property
    def _defaults(self) -> dict[str, object]:
        """The model's parameters, with their defaults.

        An unknown name has none: as everywhere in scikit-learn, it is `fit` that refuses a parameter's value.
        """
        if not isinstance(self.name, str) or self.name.lower() not in entry_points.registered(MODELS):
            return {}
        declared = parameters(registry.load(MODELS, self.name))
        return {name: each.default for name, each in declared.items()}

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name.endswith("_") or "name" not in vars(self) or name not in self._defaults:
            raise AttributeError(f"a Regressor has no attribute {name!r}")
        return self.get_params()[name]

    def __setattr__(self, name: str, value: Any) -> None:
        """Set an attribute. The model's parameters are kept apart, since COCOMO has one that is named `fit`."""
        if name == "name" and self._params and not np.array_equal(value, self.name):
            self.__dict__["_params"] = {}
        if name in self._defaults:
            self.__dict__["_params"] = self._params | {name: value}
        else:
            super().__setattr__(name, value)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"name": self.name, "seed": self.seed} | self._defaults | self._params

    def set_params(self, **params: Any) -> Self:
        """Set some of the parameters.

        Another `name` brings its own parameters, at their defaults.
        """
        self.name = params.pop("name", self.name)
        strays = params.keys() - self.get_params().keys()
        if strays and self._defaults:
            raise unknown(f"{self.name} parameter", min(strays), self._defaults)
        self.seed = params.pop("seed", self.seed)
        self._params = self._params | params
        return self

    def fit(self, X: Inputs, y: ArrayLike, dates: ArrayLike | None = None, closed: ArrayLike | None = None) -> Self:
        """Learn the efforts `y` from the inputs `X`. Without their `dates`, the rows are taken to be oldest first.

        With the dates on which they were `closed` too, `predict_total` can tell how promptly work is closed.
        """
        inputs = as_inputs(X, y)
        model = create(self.name, **self._params)
        efforts = as_efforts(y, len(inputs))
        if np.asarray(y).ndim == 2:
            column_or_1d(y, warn=True)
        for name, given in ("dates", dates), ("closed", closed):
            if given is not None and np.shape(given) != efforts.shape:
                raise InputError(f"`{name}` must have one date for each of the {len(efforts):,} projects")
        self._prompt = 0.0
        if dates is not None:
            started = _as_times(dates, "dates")
            if closed is not None:
                self._prompt = promptness(_as_days(started), _as_days(_as_times(closed, "closed")), efforts)
            order = started.sort_values(kind="stable", na_position="first").index.to_numpy()
            inputs = inputs.iloc[order]
            efforts = efforts[order]
        self.trained_ = model.train(inputs, efforts, choose_seed(self.seed))
        least = inputs.iloc[:, 0].min()
        if least <= 0:
            advice = "give sizes unscaled, and NaN where one is unknown"
            warnings.warn(f"{inputs.columns[0]} holds {least:g}, so it is not used as the size: {advice}", stacklevel=2)
        self._record_columns(X, inputs.shape[1])
        return self

    def _record_columns(self, X: Inputs, count: int) -> None:
        """Note the training columns, as scikit-learn's conventions ask."""
        self.n_features_in_ = count
        if isinstance(X, pd.DataFrame):
            self._columns = list(X.columns)
            self.feature_names_in_ = np.array(X.columns, object)
        else:
            self._columns = [f"x{j}" for j in range(count)]
            if hasattr(self, "feature_names_in_"):
                del self.feature_names_in_

    @property
    def fitted_(self) -> Fitted:
        """What the model itself learned."""
        check_is_fitted(self)
        return self.trained_.fitted

    def predict(self, X: Inputs) -> Floats:
        """The median effort, in the unit of `y`: always positive and finite. For a sum, use `predict_total`."""
        inputs = self._inputs(X)
        return self.trained_.predict(inputs)

    def predict_raw(self, X: Inputs) -> Floats:
        """The method's own estimates, which for some published methods can be negative."""
        return self.fitted_.predict(self._inputs(X))

    def predict_interval(self, X: Inputs, level: float = 0.8) -> tuple[Floats, Floats]:
        """The low and high ends of the interval. The first call cross-validates on the training projects."""
        check_level(level)
        estimate = self.predict(X)
        return self.trained_.record.residuals.interval(estimate, level)

    def predict_total(
        self,
        X: Inputs,
        level: float = 0.8,
        *,
        least: ArrayLike | None = None,
        most: ArrayLike | None = None,
        spent: ArrayLike | None = None,
    ) -> Total:
        """The sum of all rows' efforts: its mean `effort`, its range `low` to `high`, and `chance(budget)`.

        `least` and `most` are each row's size at its extremes, and `spent` is the effort that it has had so far. A row
        whose size is NaN gets the spread of the past rows like it.
        """
        check_level(level)
        inputs = self._inputs(X)
        ends = _size_ratios(inputs.iloc[:, 0], least, most)
        so_far = None if spent is None else _as_spent(spent, len(inputs))
        past = self.trained_
        peers = find_peers(past.X, past.y, inputs)
        inputs = with_usual_size(inputs, past.X)
        spread = size_spread(past.predict, inputs, ends)
        return past.record.total(past.predict(inputs), level, spread, so_far, peers, self._prompt)

    def describe(self) -> str:
        """What was learned, in words or as a formula."""
        return self.fitted_.describe() or self.trained_.model.spec

    def _inputs(self, X: Inputs) -> pd.DataFrame:
        check_is_fitted(self)
        if isinstance(X, pd.DataFrame) and not hasattr(self, "feature_names_in_"):
            X = X.to_numpy()  # it was fitted on an array, so columns go by position
        return like_inputs(X, self.trained_.X, self._columns)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.categorical = True
        tags.input_tags.string = True
        tags.input_tags.sparse = True
        tags.target_tags.positive_only = True
        tags.regressor_tags.poor_score = self.name in _ON_SIZE_ALONE
        return tags

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        settings = {"seed": self.seed} | self._params
        return f"Regressor({self.name!r}, {', '.join(f'{key}={value!r}' for key, value in settings.items())})"


def _size_ratios(size: pd.Series, least: ArrayLike | None, most: ArrayLike | None) -> Floats | None:
    """Each row's least and most size as ratios to its likeliest, or None if neither end is given."""
    if least is None and most is None:
        return None
    sizes = size.to_numpy()
    for name, end in ("least", least), ("most", most):
        if end is not None and np.shape(end) not in ((), (1,), sizes.shape):
            raise InputError(f"`{name}` must have a size for each of the {len(sizes):,} rows")
    given = [np.broadcast_to(sizes if end is None else end, sizes.shape) for end in (least, most)]
    ratios = np.nan_to_num(np.column_stack(given) / sizes[:, None], nan=1.0)
    if (ratios[:, 0] > 1).any() or (ratios[:, 1] < 1).any():
        raise InputError(f"every {size.name} must lie between its `least` and its `most`")
    return ratios


def _as_spent(spent: ArrayLike, rows: int) -> Floats:
    """The effort that each row has had, with 0 for NaN."""
    efforts = np.asarray(spent, float)
    if efforts.shape != (rows,) or (efforts < 0).any() or np.isinf(efforts).any():
        raise InputError(f"`spent` must have an effort of 0 or more for each of the {rows:,} rows")
    return np.nan_to_num(efforts)


def _as_times(given: ArrayLike, name: str) -> pd.Series:
    """The values in a form that sorts by time. Dates in text are read as in a table, and others stay as they are."""
    values = pd.Series(np.asarray(given))
    if not are_dates(values.dropna().tolist()):
        return values
    days = read_dates(["" if pd.isna(each) else str(each) for each in values])
    if days is None:
        raise InputError(f"`{name}` gives no time order: write every date in it as 2024-12-31")
    return pd.Series(days)


def _as_days(times: pd.Series) -> Days:
    return pd.to_datetime(times.to_numpy()).to_numpy("datetime64[D]")


def model(spec: str = "auto", seed: int | None = 0, **params: object) -> Regressor:
    """The scikit-learn regressor that a spec such as `gp:pop=300,generations=100` names.

    Beside `fit` and `predict`, it has `describe`, `predict_interval` and `predict_total`. The first interval or total
    cross-validates the model on its training rows. In a total, `least` and `most` give each size three points, `spent`
    is the effort so far, and a row whose size is NaN gets the spread of the training rows like it.

    In `X`, the size is the column that is named like one, or else the first numeric one. A column of text is a
    category, even if it looks like numbers. A missing number counts as the training median, and a missing or unseen
    category as none of the known ones. COCOMO's drivers are known by their names, so ask a transformer before the
    model for `set_output(transform="pandas")`.

    `cocomo2:fit=none` takes the unit of effort from `y`: from the table that it was loaded with, or from a name such
    as `effort (days)`. Bare numbers are person-months or hours, whichever they are near.

    The models pass scikit-learn's `check_estimator`, except that `cocomo2` and `cocomo81` refuse a size that is zero,
    negative or missing. Other models warn, and fit without a size.
    """
    name, _ = parse_spec(spec)
    return Regressor(name, seed, **create(spec, **params).changed)

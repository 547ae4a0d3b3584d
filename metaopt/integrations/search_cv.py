"""`SearchCV`: scikit-learn's search for an estimator's parameters, with the candidates from an `Optimizer`.

The base class fits and scores a round of candidates at a time. It expects one round, so three things are put right
here: every round gets the same splits, a round in which all fits fail does not end the search, and `cv_results_` is
made once, at the end.
"""

import math
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from numbers import Integral
from numbers import Real as RealNumber
from typing import Any, ClassVar

import numpy as np
from joblib import effective_n_jobs
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection._search import BaseSearchCV
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval

from metaopt.api.optimizer import Optimizer
from metaopt.core.algorithm import Algorithm
from metaopt.core.arrays import Floats, Ints
from metaopt.core.spaces.variables import REAL, Choice, Integer, Real, Variable
from metaopt.errors import InputError

Candidate = dict[str, Any]  # the parameters to set
Fit = dict[str, Any]  # scikit-learn's record of one candidate on one split

_ALL_FAILED = re.compile(r"\s*All the (\d+) fits failed")

_TAIL = 1e-3  # of a distribution, left out at each end, where it may be infinite or a value such as C=0
_DRAWS = 200  # of a distribution that has no quantiles


class SearchCV(BaseSearchCV):
    """Search an estimator's parameters by cross-validation, choosing each candidate from the scores so far.

    It takes the place of `RandomizedSearchCV`, and has its other arguments, its methods and its attributes. A
    candidate whose fit fails gets `error_score`, and the search ranks it last. If all its fits fail, its times may
    read 0.

    Args:
        estimator: Any estimator or pipeline.
        param_distributions: For each parameter a variable, such as `Real(1e-3, 1e3, log=True)`, a list of values or a
            distribution of `scipy.stats`. Or a list of such dicts, of which each candidate has one. A distribution is
            searched from its 0.1% to its 99.9% quantile, and a tuple is a list of values.
        n_iter: How many candidates to try, if there are that many.
        refit: As in scikit-learn. Of several metrics, the search raises the one that this names, or else the first.
        algo: As in `minimize`.
        batch: How many candidates are fitted side by side. By default it is as many as `n_jobs` can fit on all splits
            at once, and at least one. The candidates depend on it.

    Attributes:
        result_: The search as a `Result`, with its `evaluations`, `plot` and `importance`. There a distribution other
            than `uniform`, `loguniform` or `randint` appears as its quantile, from 0 to 1.
    """

    _parameter_constraints: ClassVar[dict[str, list[object]]] = BaseSearchCV._parameter_constraints | {
        "param_distributions": [dict, list],
        "n_iter": [Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state"],
        "algo": [str, Algorithm],
        "batch": [Interval(Integral, 1, None, closed="left"), None],
    }

    def __init__(
        self,
        estimator: Any,
        param_distributions: dict | list,
        *,
        n_iter: int = 10,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: bool | str | Callable[[dict], int] = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        random_state: int | np.random.RandomState | None = None,
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        algo: str | Algorithm = "auto",
        batch: int | None = None,
    ) -> None:
        super().__init__(
            estimator,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.param_distributions = param_distributions
        self.n_iter = n_iter
        self.random_state = random_state
        self.algo = algo
        self.batch = batch

    def _run_search(self, evaluate_candidates: Callable[..., dict], *, callback_ctx: Any = None) -> None:
        rng = check_random_state(self.random_state)
        space = read_distributions(self.param_distributions, rng)
        optimizer = Optimizer(space, self.algo, max_evals=self.n_iter, seed=rng, maximize=True, noisy=False)
        rounds = Rounds(evaluate_candidates, self.cv, self.error_score)
        with self._task(callback_ctx, "search", max_subtasks=None) as search:
            while not optimizer.done:
                candidates = optimizer.ask(self.batch or rounds.width(self.n_jobs))
                with self._task(search, "round", max_subtasks=None, sequential_subtasks=False) as context:
                    fits = rounds.evaluate(candidates, context)
                optimizer.tell([self._mean_score(each) for each in fits])
        rounds.close(super()._format_results)
        self.result_ = optimizer.result

    def _format_results(self, candidates: list[Candidate], n_splits: int, fits: list[Fit], *_: object) -> dict:
        """Hand `Rounds` the fits as they are. The base class calls this after each round."""
        return {"fits": fits}

    def _mean_score(self, fits: list[Fit]) -> float:
        """Return the score that the search raises, or NaN if a fit has failed."""
        if any(fit["fit_error"] for fit in fits):
            return np.nan
        scores = [fit["test_scores"] for fit in fits]
        if isinstance(scores[0], dict):
            self._check_refit_for_multimetric(scores[0])
            metric = self.refit if isinstance(self.refit, str) else next(iter(scores[0]))
            scores = [each[metric] for each in scores]
        return float(np.mean(scores))

    @contextmanager
    def _task(self, parent: Any, name: str, **shape: object) -> Iterator[Any]:
        """Announce a part of the work to scikit-learn's callbacks, in the versions that have them."""
        if parent is None:
            yield None
            return
        context = parent.subcontext(task_name=name, **shape)
        context.call_on_fit_task_begin(estimator=self)
        yield context
        context.call_on_fit_task_end(estimator=self)


class SameSplits:
    """A splitter that repeats its first splits, where one that shuffles would draw others for each round."""

    def __init__(self, splitter: Any) -> None:
        self.splitter = splitter
        self.splits: list[tuple[Ints, Ints]] = []

    def split(self, *data: object, **metadata: object) -> list[tuple[Ints, Ints]]:
        if not self.splits:
            self.splits = list(self.splitter.split(*data, **metadata))
        return self.splits


class Rounds:
    """The candidates of one search, each with its fit on every split."""

    def __init__(self, evaluate_candidates: Callable[..., dict], cv: object, error_score: float | str) -> None:
        self.evaluate_candidates = evaluate_candidates
        self.cv = SameSplits(cv) if hasattr(cv, "split") else None  # a number or a list gives the same ones anyway
        self.error_score = error_score
        self.candidates: list[Candidate] = []
        self.fits: list[list[Fit]] = []
        self.results: dict = {}  # the dict that the base class will keep as `cv_results_`
        self.failures: list[ValueError] = []  # of the rounds in which every fit failed

    def width(self, n_jobs: int | None) -> int:
        """Return how many candidates these jobs can fit on all splits at once. The first round counts the splits."""
        if not self.fits:
            return 1
        return max(effective_n_jobs(n_jobs) // len(self.fits[0]), 1)

    def evaluate(self, candidates: list[Candidate], context: object) -> list[list[Fit]]:
        """Fit and score some candidates, and return the fits of each."""
        known = len(self.results.get("fits", ()))
        keywords = {} if context is None else {"callback_ctx": context}
        try:
            self.results = self.evaluate_candidates(candidates, self.cv, **keywords)
            fits = self.results["fits"][known:]
        except ValueError as error:
            all_failed = _ALL_FAILED.match(str(error))
            if not all_failed or self.error_score == "raise":
                raise
            self.failures.append(error)
            fits = [{"fit_error": str(error)}] * int(all_failed[1])
        n_splits = len(fits) // len(candidates)
        by_candidate = [fits[start : start + n_splits] for start in range(0, len(fits), n_splits)]
        self.candidates += candidates
        self.fits += by_candidate
        return by_candidate

    def close(self, format_results: Callable[[list[Candidate], int, list[Fit]], dict]) -> None:
        """Make `cv_results_`, with a row for every candidate. If no fit has worked, raise scikit-learn's error."""
        if not self.results:
            raise self.failures[-1]
        failed = self._failed_like(self.results.pop("fits")[0])
        fits = [fit if "test_scores" in fit else failed for each in self.fits for fit in each]
        if self.failures:
            count = sum(fit is failed for fit in fits)
            details = str(self.failures[0]).partition("\n\n")[2]
            message = f"{count} fits failed out of a total of {len(fits)}, and score {self.error_score}.\n\n{details}"
            warnings.warn(message, FitFailedWarning, stacklevel=2)
        self.results.update(format_results(self.candidates, len(self.fits[0]), fits))

    def _failed_like(self, fit: Fit) -> Fit:
        """Return the record of a failed fit, with the keys of another. Its times are not known, and are given as 0."""
        scores: object = self.error_score
        if isinstance(fit["test_scores"], dict):
            scores = dict.fromkeys(fit["test_scores"], self.error_score)
        return {key: scores if key.endswith("_scores") else 0.0 for key in fit}


# The space, from `param_distributions`.


@dataclass(frozen=True)
class Quantile(Variable):
    """A value of one of SciPy's distributions. The search sees the share of the distribution that lies below it."""

    distribution: Any
    size = None
    kind = REAL
    dtype = float
    ends = _TAIL, 1 - _TAIL

    def decode(self, cells: Floats) -> float:
        value = float(self.distribution.ppf(cells[0]))
        is_discrete = hasattr(self.distribution, "pmf")
        return int(value) if is_discrete and value.is_integer() else value


def read_distributions(given: dict | list, rng: np.random.RandomState) -> dict[str, Variable] | Choice:
    """Return the space of a dict of parameters, or of a list of such dicts, of which a candidate has one."""
    grids = [given] if isinstance(given, dict) else given
    if not grids or not all(isinstance(grid, Mapping) for grid in grids):
        raise InputError(f"param_distributions must be a dict or a list of dicts, not {given!r:.80}")
    spaces = [{name: _variable(name, values, rng) for name, values in grid.items()} for grid in grids]
    if len(spaces) == 1 and spaces[0]:
        return spaces[0]
    return Choice(spaces)


def _variable(name: str, given: Any, rng: np.random.RandomState) -> Variable:
    if isinstance(given, Choice) and given.as_dict:
        options = {key: _under_option(entries, rng) for key, entries in given.as_dict.items()}
        return Choice(options, size=given.size, ordered=given.ordered)
    if isinstance(given, Variable):
        return deepcopy(given)  # which caches its grid, where a fit may change no argument
    if hasattr(given, "ppf"):
        return _of_distribution(name, given)
    if hasattr(given, "rvs"):
        return _of_list([given.rvs(random_state=rng) for _ in range(_DRAWS)])
    if _is_list(given) and len(given):
        return _of_list(list(given))
    kinds = "a list of values, a distribution of scipy.stats, or a variable such as Real(0, 1)"
    raise InputError(f"the parameter {name} must be {kinds}, not {given!r:.80}")


def _under_option(entries: object, rng: np.random.RandomState) -> object:
    """Read the parameters under an option of a nested choice like all others. There a single value is allowed too."""
    if not isinstance(entries, Mapping):
        return entries
    variables = {}
    for name, given in entries.items():
        is_searched = isinstance(given, Variable) or hasattr(given, "rvs") or _is_list(given)
        variables[name] = _variable(name, given, rng) if is_searched else Choice([given])
    return variables


def _is_list(given: object) -> bool:
    return isinstance(given, Sequence | np.ndarray) and not isinstance(given, str) and np.iterable(given)


def _of_distribution(name: str, distribution: Any) -> Variable:
    low, median, high = (float(distribution.ppf(share)) for share in (_TAIL, 0.5, 1 - _TAIL))
    if not math.isfinite(median):
        raise InputError(f"the distribution of {name} has no values: check its arguments")
    family = distribution.dist.name if hasattr(distribution, "dist") else None
    if family == "randint":  # so that no value is tried twice
        return Integer(*map(int, distribution.support()), log=False)
    if family == "uniform":
        return Real(low, high, log=False)
    if family in ("loguniform", "reciprocal") and low > 0 and math.isclose(high / median, median / low):  # not shifted
        return Real(low, high, log=True)
    return Quantile(distribution)


def _of_list(values: list[Any]) -> Choice:
    """Numbers are searched in their order. 1 and 1.0 stay apart, since to scikit-learn they are a count and a share."""
    are_numbers = all(isinstance(value, RealNumber) for value in values)
    if not are_numbers:
        return Choice(values)
    distinct = {(value, type(value)): value for value in values}
    return Choice(sorted(distinct.values()), ordered=True)

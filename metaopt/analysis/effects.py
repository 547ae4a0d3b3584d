"""What each parameter of a sweep does to the results."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from metaopt.analysis.names import stem
from metaopt.analysis.ranking import Ranking
from metaopt.analysis.statistics import ALPHA, holm
from metaopt.experiments.runs import Varied

BEATEN = "% of runs beaten"
MAX_LEVELS = 12  # past this, numbers are put in bins
_MOST_SETTINGS = 250  # from which the total effects are estimated


@dataclass(frozen=True, eq=False)
class Factor:
    """A varied parameter, with its values sorted into a few levels."""

    varied: Varied
    levels: pd.Series  # the level of each run that has the parameter
    names: list[str]  # of the levels
    binned: bool = False  # its values were sampled, so a level holds several

    @classmethod
    def of(cls, varied: Varied, values: pd.Series, crossed: bool) -> "Factor":
        numbers = pd.to_numeric(values.astype(str), errors="coerce")
        if numbers.isna().any():
            codes, words = pd.factorize(values.astype(str))
            return cls(varied, pd.Series(codes, values.index), list(words))
        distinct = np.unique(numbers)
        count = len(distinct)
        most_levels = 2 * MAX_LEVELS if (np.diff(distinct) == 1).all() else MAX_LEVELS
        is_grid = count <= 3 or (crossed and count <= most_levels)
        bins = np.array_split(distinct, count if is_grid else min(8, round(count**0.5)))
        codes = np.searchsorted([members[-1] for members in bins], numbers)
        names = [_short(part[0]) + (f"–{_short(part[-1])}" if len(part) > 1 else "") for part in bins]
        return cls(varied, pd.Series(codes, values.index), names, not is_grid)


def _short(value: float) -> str:
    return f"{value:.0f}" if value % 1 == 0 or abs(value) >= 1000 else f"{value:.3g}"


class Response(NamedTuple):
    """What is set against parameters: a value for each run, infinite where the run failed."""

    values: pd.Series
    name: str
    higher_is_better: bool = False

    def quantile(self, groups: list[pd.Series], share: float = 0.5) -> pd.Series:
        worst = -np.inf if self.higher_is_better else np.inf
        return self.values.groupby(groups).quantile(share).fillna(worst)


class Effects:
    """A sweep's parameters, the most influential first. Those that changed nothing are left out.

    `shares` has each one's total effect, as in `Result.importance`, over the variance of the runs' ranks. `shown` has
    those whose effect is more than chance, by an analysis of variance with one additive term for each parameter.
    """

    def __init__(self, ranked: Ranking) -> None:
        self.ranked = ranked
        self.runs = ranked.runs
        self.rows = ranked.results.rows.reset_index(drop=True)
        active = [item for item in ranked.results.varied if item.column not in ranked.results.inert]
        given = {item: self.rows[item.column].dropna() for item in active}
        factors = [
            Factor.of(item, values, self._is_crossed(item)) for item, values in given.items() if values.nunique() > 1
        ]
        self.level_ranks: dict[Factor, pd.Series] = {}  # each level's term in the model; lower is better
        tests: dict[Factor, tuple[float, float]] = {}
        for of_case in {factor.varied.of_case for factor in factors}:
            tests |= self._analyse([factor for factor in factors if factor.varied.of_case == of_case])
        self.shares = {factor: tests[factor][0] for factor in factors}
        self.factors = sorted(factors, key=lambda factor: (factor.varied.of_case, -self.shares[factor]))
        adjusted = holm(np.array([tests[factor][1] for factor in self.factors]), len(factors))
        self.shown = [factor for factor, p in zip(self.factors, adjusted, strict=True) if p < ALPHA]

    def _owners(self, varied: Varied) -> pd.Series:
        """The setting, or the variant of a problem, that each run has."""
        return self.runs["case" if varied.of_case else "spec"]

    def _is_crossed(self, varied: Varied) -> bool:
        """Whether each value met several settings of the other parameters, as in a grid, or none of them varies."""
        owners = self._owners(varied)[self.rows[varied.column].notna()].drop_duplicates()
        peers = [item.column for item in self.ranked.results.varied if item.of_case == varied.of_case]
        settings = self.rows.loc[owners.index, peers].astype(str).fillna("")
        return all(
            (part.nunique() > 1).sum() < 2 or len(part.drop_duplicates()) >= 2 * part[varied.column].nunique()
            for _, part in settings.groupby(owners.map(stem))
        )

    def _analyse(self, factors: list[Factor]) -> dict[Factor, tuple[float, float]]:
        """Each factor's share of the variance, and the p-value from the F-test of leaving its term out."""
        response = self.response(factors[0])
        owners = self._owners(factors[0].varied)
        ranks = response.values.rank(ascending=not response.higher_is_better)
        firsts = owners.drop_duplicates()
        by_owner = ranks.groupby(owners)
        means = by_owner.mean()[firsts].to_numpy()
        counts = by_owner.size()[firsts].to_numpy()
        terms = {factor: self._term(factor, firsts.index) for factor in factors}
        plugins = pd.get_dummies(firsts.map(stem)).to_numpy(float)
        weights = np.sqrt(counts)

        def misfit(without: Factor | None) -> tuple[float, int, np.ndarray]:
            """The sum of squares that the other terms leave between settings, its degrees of freedom, and their fit."""
            columns = np.hstack([plugins, *(term for factor, term in terms.items() if factor is not without)])
            fitted, _, rank, _ = np.linalg.lstsq(columns * weights[:, None], means * weights, rcond=None)
            return float(counts @ (means - columns @ fitted) ** 2), len(means) - int(rank), fitted

        total = ranks.var(ddof=0) * len(ranks)
        left, freedom, fitted = misfit(None)
        error = left
        error_freedom = freedom
        if not any(factor.binned for factor in factors):  # only sampled settings vary by chance from one to the next
            error += ((ranks - by_owner.transform("mean")) ** 2).sum()
            error_freedom += len(ranks) - len(means)
        variance = max(error / max(error_freedom, 1), 1e-9)
        tests = dict.fromkeys(factors, (0.0, 1.0))
        slopes = np.split(fitted, np.cumsum([each.shape[1] for each in (plugins, *terms.values())]))[1:]
        caused = self._total_effects(factors, firsts, means)
        for factor, slope in zip(factors, slopes, strict=False):
            self.level_ranks[factor] = pd.Series(terms[factor] @ slope, firsts.index).groupby(factor.levels).mean()
            left_without, freedom_without, _ = misfit(factor)
            squares = left_without - left
            degrees = freedom_without - freedom
            if total and degrees and error_freedom:
                p = special.fdtrc(degrees, error_freedom, max(squares, 0) / degrees / variance)
                tests[factor] = min(caused[factor] * len(ranks) / total, 1.0), p
        return tests

    def _total_effects(self, factors: list[Factor], firsts: pd.Series, means: np.ndarray) -> dict[Factor, float]:
        """The variance that each factor causes in the mean ranks of the settings, whose first runs are `firsts`."""
        from metaopt.core.views.variance import Input, total_effects

        chosen = np.random.default_rng(0).permutation(len(means))[:_MOST_SETTINGS]
        rows = firsts.index[chosen]
        if not np.ptp(means[chosen]):
            return dict.fromkeys(factors, 0.0)
        inputs = []
        for factor in factors:
            levels = factor.levels.reindex(rows)
            presence = float(levels.notna().mean())
            if factor.binned:
                ranks = pd.to_numeric(self.rows.loc[rows, factor.varied.column]).rank()
                inputs.append(Input(((ranks - 0.5) / ranks.count()).to_numpy(), presence=presence))
            else:
                count = len(factor.names)
                inputs.append(Input((levels.to_numpy(float) + 0.5) / count, count, False, presence))
        codes, plugins = pd.factorize(firsts.map(stem))
        if len(plugins) > 1:
            inputs.append(Input((codes[chosen] + 0.5) / len(plugins), len(plugins), False))
        return dict(zip(factors, total_effects(inputs, means[chosen]).variances.tolist(), strict=False))

    def _term(self, factor: Factor, rows: pd.Index) -> np.ndarray:
        """A column for each level of a grid, or a parabola in the rank of a sampled value."""
        if not factor.binned:
            return pd.get_dummies(factor.levels.reindex(rows)).to_numpy(float)
        place = (pd.to_numeric(self.rows.loc[rows, factor.varied.column]).rank(pct=True) - 0.5).fillna(0).to_numpy()
        return np.column_stack([place, place**2])

    def response(self, *factors: Factor) -> Response:
        """The measure of each run that is set against these factors.

        Scores on different cases are not comparable, so with several cases it is the run's place within its case.
        """
        runs = self.runs
        if len(self.ranked.cases) > 1 and not any(factor.varied.of_case for factor in factors):
            return Response(100 * runs["beaten"], BEATEN, higher_is_better=True)
        if (runs["needed"] < np.inf).mean() > 0.5:
            return Response(runs["needed"].fillna(np.inf), "evaluations needed")
        if runs["optimum"].notna().all():
            return Response(runs["gap"].clip(lower=runs["floor"]), "gap to the optimum")
        return Response(runs["sign"] * runs["tied"], self.ranked.design.score.noun, bool((runs["sign"] < 0).all()))

"""What each parameter of a sweep does to the results."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from metaopt.analysis.names import stems
from metaopt.analysis.ranking import Ranking
from metaopt.experiments.runs import Varied

PLACE = "% of runs that do better"
MAX_LEVELS = 12  # past this, numbers are put in bins
_STEM = ":"  # a column that no parameter can be named


@dataclass(frozen=True, eq=False)
class Factor:
    """A varied parameter, with its values sorted into a few levels."""

    varied: Varied
    levels: pd.Series  # the level of each run that has the parameter
    names: list[str]  # of the levels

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
        return cls(varied, pd.Series(codes, values.index), names)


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
    """A sweep's parameters, the most influential first."""

    def __init__(self, ranked: Ranking) -> None:
        self.ranked, self.runs = ranked, ranked.runs
        rows = ranked.results.rows.reset_index(drop=True)
        given = {item: rows[item.column].dropna() for item in ranked.results.varied}
        factors = [
            Factor.of(item, values, self._is_crossed(item, rows))
            for item, values in given.items()
            if values.nunique() > 1
        ]
        self.shares = {factor: self._share(factor, rows) for factor in factors}
        self.factors = sorted(factors, key=lambda factor: (factor.varied.of_case, -self.shares[factor]))

    def _subjects(self, varied: Varied) -> pd.Series:
        """The setting, or the variant of a problem, that each run has."""
        return self.runs["case" if varied.of_case else "competitor"]

    def _settings(self, varied: Varied, rows: pd.DataFrame) -> pd.DataFrame:
        """As text, for each subject that has the parameter: the parameters of its kind, and its name without them."""
        subjects = self._subjects(varied)[rows[varied.column].notna()].drop_duplicates()
        peers = [item.column for item in self.ranked.results.varied if item.of_case == varied.of_case]
        settings = rows.loc[subjects.index, peers].astype(str).fillna("")
        return settings.assign(**{_STEM: stems(subjects)}).set_index(subjects)

    def _is_crossed(self, varied: Varied, rows: pd.DataFrame) -> bool:
        """Whether each value met several settings of the other parameters, as in a grid, or none of them varies."""
        return all(
            (part.nunique() > 1).sum() < 2 or len(part) >= 2 * part[varied.column].nunique()
            for _, part in self._settings(varied, rows).drop_duplicates().groupby(_STEM)
        )

    def _share(self, factor: Factor, rows: pd.DataFrame) -> float:
        """The share of the variance in the runs' ranks that the levels explain.

        Parameters that are sampled along with this one do not average out, so chance is allowed for among the samples.
        """
        ranks = self.response(factor).values[factor.levels.index].rank()
        settings, own = self._settings(factor.varied, rows), factor.varied.column
        tied = [name for name in settings if name == own or not _averages_out(settings[name], settings[own])]
        samples = self._subjects(factor.varied)[ranks.index].map(settings.groupby(tied).ngroup())
        means, levels = ranks.groupby(samples).mean(), factor.levels.groupby(samples).first()
        return _explained(ranks, samples) * _explained(means, levels)

    def response(self, *factors: Factor) -> Response:
        """Scores of different cases are not comparable, so settings are then compared by their place in each case."""
        runs = self.runs
        if len(self.ranked.cases) > 1 and not any(factor.varied.of_case for factor in factors):
            return Response(100 * runs["place"], PLACE)
        if runs["optimum"].notna().all():
            return Response(runs["gap"].clip(lower=runs["floor"]), "gap to the optimum")
        return Response(runs["sign"] * runs["tied"], self.ranked.design.score.noun, bool((runs["sign"] < 0).all()))


def _averages_out(other: pd.Series, own: pd.Series) -> bool:
    """Whether each value of another parameter meets all the values of this one equally often."""
    meetings = own.groupby([other, own]).size().groupby(level=0)
    return bool((meetings.size() == own.nunique()).all() and (meetings.nunique() == 1).all())


def _explained(values: pd.Series, groups: pd.Series) -> float:
    """The share of the variance that lies between groups, less what would by chance (Kelley's ε²)."""
    if not values.var() > 0:
        return 0.0
    left = ((values - values.groupby(groups).transform("mean")) ** 2).sum() / max(1, len(values) - groups.nunique())
    return max(0.0, 1 - left / values.var())

"""From past projects to a formula in the table's column names, in the paper's way or on logs.

An evolved tree is rewritten as a sum of products, in which like terms merge, common factors cancel and constants fold.
A formula's estimates are those of its text.
"""

import keyword
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, replace
from operator import add, mul, sub, truediv

import numpy as np
from pandas import DataFrame

from metaopt.core.arrays import Floats
from metaopt_problems.effort.constants import SCALE_FACTORS
from metaopt_problems.effort.models.base import Fitted
from metaopt_problems.effort.models.gp.evolution import (
    CONSTANT,
    INPUT,
    Cases,
    GpSettings,
    Nodes,
    assess,
    evolve,
    make_cases,
)
from metaopt_problems.effort.models.preprocessing import Features, Target, Trend

Product = tuple[tuple["int | Sum", int], ...]  # factors and their powers; a factor is a column or a bracket

_CANCELLED = 1e-12  # of two like terms: a smaller sum is rounding
_OPERATORS = (add, sub, mul, truediv)  # by a node's code

_CLOSE_ENOUGH = 1e-3  # how far rounding the constants may move the estimate of a past project, as a share
_DIGITS = range(3, 17)

_LUCK_A_NODE = 1.5  # about what evolution explains of pure noise with each node, in residual variances
_FAR = 5.0  # a correction so far from 0 keeps a constant of its own, or the factor would be unreadable
_OTHER_COEFFICIENTS = 2  # the power law's factor and power


@dataclass(frozen=True)
class Sum:
    """Products and their coefficients, in one fixed order. The empty product is the constant, and comes last."""

    terms: tuple[tuple[Product, float], ...]

    @classmethod
    def of(cls, terms: Iterable[tuple[Product, float]]) -> "Sum":
        """The sum of some terms, with like terms merged and those that cancel left out."""
        merged: dict[Product, float] = {}
        for product, coefficient in terms:
            total = merged.get(product, 0.0) + float(coefficient)
            merged[product] = total if abs(total) > _CANCELLED * abs(coefficient) else 0.0
        kept = (term for term in merged.items() if term[1])
        return cls(tuple(sorted(kept, key=lambda term: (not term[0], repr(term[0])))))

    def __add__(self, other: "Sum") -> "Sum":
        return Sum.of(self.terms + other.terms)

    def __sub__(self, other: "Sum") -> "Sum":
        return self + other.times(-1.0)

    def __mul__(self, other: "Sum") -> "Sum":
        if not (self.terms and other.terms):
            return constant(0.0)
        (left, a) = self._as_product()
        (right, b) = other._as_product()
        powers = Counter(dict(left))
        powers.update(dict(right))
        kept = (each for each in powers.items() if each[1])
        product = tuple(sorted(kept, key=lambda each: (isinstance(each[0], Sum), repr(each))))
        if len(product) == 1:
            factor, power = product[0]
            if isinstance(factor, Sum) and power == 1:  # a lone bracket is opened
                return factor.times(a * b)
        return Sum.of([(product, a * b)])

    def __truediv__(self, other: "Sum") -> "Sum":
        product, coefficient = other._as_product()
        inverse = tuple((factor, -power) for factor, power in product)
        return self * Sum.of([(inverse, 1.0 / coefficient)])

    def _as_product(self) -> tuple[Product, float]:
        """The sum as one product and its coefficient.

        Several terms become a bracket that starts with the coefficient 1, so that equal brackets are recognised.
        """
        if len(self.terms) == 1:
            return self.terms[0]
        lead = self.terms[0][1]
        bracket = Sum.of((product, each / lead) for product, each in self.terms)
        return ((bracket, 1),), lead

    def times(self, number: float) -> "Sum":
        return Sum.of((product, number * coefficient) for product, coefficient in self.terms)

    def rounded(self, digits: int) -> "Sum":
        def inside(product: Product) -> Product:
            return tuple((each.rounded(digits) if isinstance(each, Sum) else each, power) for each, power in product)

        return Sum.of((inside(product), round_to(coefficient, digits)) for product, coefficient in self.terms)

    def evaluate(self, x: Floats) -> Floats:
        """The value on each row of x."""
        total = np.zeros(len(x))
        for product, coefficient in self.terms:
            term = np.full(len(x), coefficient)
            for factor, power in product:
                base = factor.evaluate(x) if isinstance(factor, Sum) else x[:, factor]
                term *= base ** float(power)
            total += term
        return total

    def text(self, names: Sequence[str]) -> str:
        """The sum as Python would write it, with `names` for the columns."""
        text = ""
        for product, coefficient in self.terms:
            if text:
                text += " - " if coefficient < 0 else " + "
            elif coefficient < 0:
                text = "-"
            text += _term(product, abs(coefficient), names)
        return text or "0"


def _term(product: Product, size: float, names: Sequence[str]) -> str:
    """One term as text, without its sign. `size` is the magnitude of its coefficient."""

    def written(factor: int | Sum, power: int) -> str:
        name = f"({factor.text(names)})" if isinstance(factor, Sum) else names[factor]
        return name if power == 1 else f"{name}**{power}"

    above = [written(factor, power) for factor, power in product if power > 0]
    below = [written(factor, -power) for factor, power in product if power < 0]
    # NumPy adds two comparisons as truth values, unless a number stands before them.
    if size != 1.0 or not above or " == " in above[0]:
        above.insert(0, numeral(size))
    return " / ".join([" * ".join(above), *below])


def numeral(number: float) -> str:
    """The shortest text that reads back as this number."""
    return repr(float(number)).removesuffix(".0")


def round_to(number: float, digits: int) -> float:
    return float(f"{number:.{digits}g}")


def constant(number: float) -> Sum:
    return Sum.of([((), number)])


def column(place: int) -> Sum:
    return Sum.of([(((place, 1),), 1.0)])


def simplify(tree: Nodes) -> Sum:
    """A tree as a sum of products."""
    stack: list[Sum] = []
    for code, number in tree.tolist():
        if code >= INPUT:
            stack.append(column(code - INPUT))
        elif code == CONSTANT:
            stack.append(constant(number))
        else:
            right = stack.pop()
            left = stack.pop()
            stack.append(_OPERATORS[code](left, right))
    return stack[0]


@dataclass(frozen=True)
class LawTerms:
    """factor · size^size_power · (the product of the effort multipliers)^driver_power."""

    factor: float
    size_power: float
    driver_power: float


@dataclass(frozen=True)
class Formula(Fitted):
    """`law · exp(tree)` or, with no law, the tree itself. The tree is held within `limits`, so every row is safe."""

    features: Features
    tree: Sum
    limits: tuple[float, float]
    law: LawTerms | None = None

    def predict(self, X: DataFrame) -> Floats:
        return self._estimate(self.features.transform(X), self.features.size(X))

    def _estimate(self, x: Floats, size: Floats) -> Floats:
        with np.errstate(all="ignore"):  # outside the past ranges, a divisor can be zero
            tree = np.clip(np.nan_to_num(self.tree.evaluate(x), nan=sum(self.limits) / 2), *self.limits)
            if self.law is None:
                return tree
            drivers = self.law.driver_power * x[:, multipliers(self.features)].sum(axis=1)
            return self.law.factor * size**self.law.size_power * np.exp(drivers + tree)

    def shortened(self, x: Floats, size: Floats) -> "Formula":
        """The formula with the fewest digits in its constants that keep the estimates of these rows."""
        exact = self._estimate(x, size)
        for digits in _DIGITS:
            rounded = self._rounded(digits)
            if np.allclose(rounded._estimate(x, size), exact, rtol=_CLOSE_ENOUGH, atol=0):
                return rounded
        return self

    def _rounded(self, digits: int) -> "Formula":
        low, high = self.limits
        limits = round_to(low, digits), round_to(high, digits)
        law = None
        if self.law is not None:
            law = LawTerms(*(round_to(number, digits) for number in astuple(self.law)))
        return replace(self, tree=self.tree.rounded(digits), limits=limits, law=law)

    @property
    def formula(self) -> str:
        """An expression with NumPy's `log`, `exp` and `clip`. A name that is no identifier stands in backticks."""
        tree = f"clip({self.tree.text(_terms(self.features))}, {', '.join(map(numeral, self.limits))})"
        if self.law is None:
            return tree
        factors = [numeral(self.law.factor)]
        names = [_quoted(name) for name in self.features.numbers]
        if self.law.size_power:
            factors.append(f"{names[0]}**{numeral(self.law.size_power)}")
        if places := multipliers(self.features):
            factors.append(f"({' * '.join(names[place] for place in places)})**{numeral(self.law.driver_power)}")
        if self.tree.terms:
            factors.append(f"exp({tree})")
        return " * ".join(factors)

    def describe(self) -> str:
        text = f"effort = {self.formula}"
        if self.features.is_driver.any():
            text += "\nEach COCOMO rating stands for its published value."
        return text


def multipliers(features: Features) -> list[int]:
    """The places of COCOMO's effort multipliers among the inputs."""
    names = {name for driver, name in features.first_guess.drivers.columns.items() if driver not in SCALE_FACTORS}
    return [place for place, name in enumerate(features.numbers) if name in names]


def _terms(features: Features) -> list[str]:
    """What each column of the features' matrix holds, as an expression."""
    terms = [_quoted(name) for name in features.numbers]
    if logarithm := features.logarithm:
        for place in np.flatnonzero(logarithm.taken):
            shift = logarithm.shift[place]
            terms[place] = f"log({terms[place]} + {numeral(shift)})" if shift else f"log({terms[place]})"
    for name, levels in features.levels.items():
        terms += [f"({_quoted(name)} == {level!r})" for level in levels]
    return terms


def _quoted(name: str) -> str:
    plain = name.isidentifier() and not keyword.iskeyword(name) and name not in ("log", "exp", "clip")
    return name if plain else f"`{name.replace('`', '``')}`"


def learn_plain(X: DataFrame, y: Floats, settings: GpSettings, parsimony: float, seed: int) -> Formula:
    """Learn as in the paper: a tree of the inputs as they are, which is itself the effort and is judged by its MMRE."""
    features = Features.learn(X, log=False, scale="none")
    x = features.transform(X)
    tree = evolve(make_cases(x, y, None, parsimony, settings.max_length), settings, seed)
    limits = Target.learn(y, log=False, scale="none").limits
    return Formula(features, simplify(tree), limits).shortened(x, features.size(X))


def learn_on_logs(X: DataFrame, y: Floats, settings: GpSettings, parsimony: float, seed: int) -> Formula:
    """Learn a tree of the logged inputs that corrects a power law, and is judged by the squared error in log effort."""
    features = Features.learn(X, scale="none")
    x = features.transform(X)
    size = features.size(X)
    guess = np.log(size) + x[:, multipliers(features)].sum(axis=1)
    base = Trend.learn(guess, size, y).log_effort(guess, size)
    cases = make_cases(x, np.log(y), base, parsimony, settings.max_length)
    tree = evolve(cases, settings, seed)
    has_size = features.first_guess.usual_size is not None
    in_law = [(), ((0, 1),)] if has_size else [()]  # a constant, and a multiple of log size
    weight = _weight(cases, tree)
    terms = (simplify(tree).times(weight) if weight else constant(0.0)).terms
    correction = Sum.of((product, coefficient) for product, coefficient in terms if product not in in_law)
    values = correction.evaluate(x)
    middle = np.median(values)
    if abs(middle) > _FAR:
        correction = correction - constant(middle)
        values = values - middle
    trend = Trend.learn(guess, size, y / np.exp(values))
    log_factor = np.mean(np.log(y) - values - trend.log_effort(guess, size))
    size_power = trend.anchor_power + trend.size_power if has_size else 0.0
    law = LawTerms(np.exp(log_factor), size_power, trend.anchor_power)
    return Formula(features, correction, (values.min(), values.max()), law).shortened(x, size)


def _weight(cases: Cases, tree: Nodes) -> float:
    """The tree's least-squares slope, shrunk as by James and Stein for the share of its fit that luck explains."""
    _, slope, error = assess(cases, tree)
    explained = np.mean(cases.target**2) - error
    spare_rows = len(cases.target) - len(tree) - _OTHER_COEFFICIENTS
    if spare_rows <= 0 or explained <= 0:
        return 0.0
    luck = _LUCK_A_NODE * len(tree) * max(error, 0.0) / spare_rows / explained
    return slope * max(1.0 - luck, 0.0)

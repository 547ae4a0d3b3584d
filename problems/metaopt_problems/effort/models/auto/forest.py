"""Extremely randomised trees (Geurts et al. 2006), each grown on a sample drawn without replacement.

scikit-learn's forest knows its left-out rows only under the bootstrap, which hides a third of a small table from
every tree.
"""

from dataclasses import dataclass

import numpy as np
from sklearn.tree import ExtraTreeRegressor

from metaopt.core.arrays import Floats

_SHARE, _MOST_ROWS = 0.9, 20_000  # of the rows, for each tree
_TRIED = 0.4  # the share of the inputs that a split tries
_MOST_LEAVES = 4000


@dataclass(frozen=True)
class ExtraTrees:
    trees: list[ExtraTreeRegressor]

    def predict(self, inputs: Floats) -> Floats:
        cells = np.ascontiguousarray(inputs, np.float32)
        answers = (tree.predict(cells, check_input=False) for tree in self.trees)
        return sum(answers, np.zeros(len(cells))) / len(self.trees)


def grow(trees: int, inputs: Floats, target: Floats, weights: Floats, seed: int) -> tuple[ExtraTrees, Floats]:
    """The forest, and each row's answer from the trees that did not see it."""
    random, cells = np.random.RandomState(seed), np.ascontiguousarray(inputs, np.float32)
    rows = int(np.clip(_SHARE * len(target), 1, _MOST_ROWS))
    leaf = max(2, rows // _MOST_LEAVES)
    grown, sums, counts = [], np.zeros(len(target)), np.zeros(len(target))
    for _ in range(trees):
        seen, unseen = np.split(random.permutation(len(target)), [rows])
        tree = ExtraTreeRegressor(max_features=_TRIED, min_samples_leaf=leaf, random_state=random.randint(2**31))
        grown.append(tree.fit(cells[seen], target[seen], weights[seen], check_input=False))
        sums[unseen] += tree.predict(cells[unseen], check_input=False)
        counts[unseen] += 1
    return ExtraTrees(grown), sums / np.maximum(counts, 1)

import math

import pytest

import metaopt


def generations(algo, batch):
    sizes = []

    def bowl(points):
        sizes.append(len(points))
        return (points**2).sum(axis=1)

    metaopt.minimize(bowl, [(-5, 4)] * 5, algo, vectorized=True, max_evals=1000, batch=batch, seed=1)
    return sizes


@pytest.mark.parametrize("algo", ["aco", "bat", "de", "gwo", "haco-ba", "lshade", "pso", "random"])
def test_a_default_population_fills_seven_of_eight_places(algo):
    sizes = generations(algo, 24)
    assert sum(sizes) / sum(24 * math.ceil(size / 24) for size in sizes) >= 7 / 8


def test_a_population_that_was_given_stays():
    assert max(generations("pso:pop=7", 24)) == max(generations("de:pop=7", 24)) == 7

import numpy as np

import metaopt

CENTRE = np.array([3.1, -2.2, 0.7, 1.4, -2.6, 1.9])


def bowl(x):
    return np.sum((x - CENTRE) ** 2, axis=-1)


def true_values(fun, noisy, algo):
    """At the answers of several runs on `noisy(value, normal draw)`."""
    rng = np.random.default_rng(0)
    options = {"vectorized": True, "max_evals": 8000, "noisy": True}
    runs = (
        metaopt.minimize(lambda x: noisy(fun(x), rng.normal(size=len(x))), [(-5, 5)] * 6, algo, seed=seed, **options)
        for seed in range(7)
    )
    return [fun(run.x) for run in runs]


def test_long_steps_and_their_average_get_far_below_the_noise():
    errors = true_values(bowl, np.add, "auto")
    assert np.median(errors) < 0.02 and np.median(true_values(bowl, np.add, "uh-cmaes:tolerance=1")) > 0.03


def test_noise_that_fades_does_not_hold_it_back():
    assert max(true_values(bowl, lambda value, draw: value * np.exp(0.3 * draw), "auto")) < 1e-8


def test_an_optimum_in_a_corner_is_hit_exactly():
    assert np.median(true_values(lambda x: 5 * np.sum(x, axis=-1), np.add, "uh-cmaes")) == -150


def test_plain_cmaes_offers_its_mean():
    assert np.median(true_values(bowl, np.add, "cmaes:pop=200,mirrored=false")) < 0.05

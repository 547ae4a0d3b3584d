"""One generation of each algorithm, worked in NumPy from its paper's equations with the same random draws."""

import copy

import numpy as np
import pytest
from scipy import stats

import metaopt
from metaopt.algorithms import cuckoo
from metaopt.algorithms.operators.crossover import spread_factor
from metaopt.algorithms.operators.mutation import polynomial_step
from metaopt.core.random import normal, uniforms

DIM = 3


def after(generations, spec, bounds=((0, 1),) * DIM):
    """The algorithm, its state and its generator, just after a `tell`."""
    optimizer = metaopt.Optimizer(bounds, spec, max_evals=10**6, seed=4, noisy=False)
    optimizer.tell(cost(optimizer.ask()))
    workspace = optimizer.run.workspace
    kind, state = type(workspace.schedule.stage.algorithm), workspace.schedule.stage.state
    for _ in range(generations):
        rows = kind.ask(state, workspace.rng, 0.0)
        np.clip(state.trial, 0, 1, out=state.trial)
        kind.tell(state, cost(state.trial[:rows]))
    return kind, state, workspace.rng


def cost(points):
    return ((points - 0.3) ** 2).sum(axis=1)


def coming(rng, rows, each):
    twin = copy.deepcopy(rng)
    return np.array([uniforms(twin, each).copy() for _ in range(rows)])


def test_pso_follows_the_constriction_rule():
    kind, s, rng = after(12, "pso:pop=6,neighbours=1")
    u, x = coming(rng, 6, 2 * DIM), s.trial.copy()
    leaders = [min(((i - 1) % 6, i, (i + 1) % 6), key=s.best_cost.__getitem__) for i in range(6)]
    velocity = 0.7298 * (s.velocity + 2.05 * u[:, :DIM] * (s.best - x) + 2.05 * u[:, DIM:] * (s.best[leaders] - x))
    kind.ask(s, rng, 0.0)
    assert s.trial == pytest.approx((x + velocity.clip(-0.5, 0.5)).clip(0, 1))


def test_a_bat_flies_or_walks_then_grows_quieter():
    kind, s, rng = after(5, "bat:pop=12,pulse_rate=0.7,quieting=0.9")
    u, loudness, before = coming(rng, 12, DIM + 3), s.loudness.copy(), s.cost.copy()
    flight = s.bats + s.velocity + (s.best - s.bats) * 2.0 * u[:, [DIM]]
    walk = s.best + (2 * u[:, :DIM] - 1) * s.now.walk * loudness.mean()
    walks = u[:, DIM + 1] > s.pulse_rate
    kind.ask(s, rng, 0.0)
    assert 0 < walks.sum() < 12
    assert s.trial == pytest.approx(np.where(walks[:, None], walk, flight))
    kind.tell(s, before - 1e-9)
    accepted = u[:, DIM + 2] < loudness
    assert s.loudness == pytest.approx(np.where(accepted, 0.9, 1) * loudness)
    assert s.pulse_rate[accepted] == pytest.approx(0.7 * (1 - np.exp(-0.9 * 6)))


def test_haco_ba_follows_its_ten_equations():
    pop = 60
    kind, s, rng = after(3, f"haco-ba:pop={pop}")
    twin, before = copy.deepcopy(rng), copy.deepcopy(s)
    archive, now, x = before.archive.points, before.now, before.bats
    size = len(archive)
    loudness = np.exp(now.entry_success - 0.55)
    pulse_rate = np.clip(now.flight_success / (now.flight_success + now.search_success / 2), 0.15, 0.94)
    y, flew = x.copy(), np.zeros(pop, bool)
    for i in range(pop):
        u, z = uniforms(twin, 8).copy(), normal(twin)
        flew[i] = u[0] < pulse_rate
        if flew[i]:
            ranked = archive[before.archive.row[round(0.035 * size * abs(z))]]
            guide, frequency = (x.mean(axis=0), 1) if u[1] < 0.5 else (ranked, 0.2 + 0.8 * u[2])
            sample = loudness * np.array([1, -1, 1, -1]) @ archive[(u[3:7] * size).astype(int)] / 2
            end = x[i] + frequency * (guide - x[i]) + 2 * 1.3 * u[7] * before.velocity + sample
            y[i] = np.where(end < 0, x[i] / 2, np.where(end > 1, (x[i] + 1) / 2, end))
        else:
            j = int(u[1] * DIM)
            a, b, c = x[(u[2:5] * pop).astype(int), j]
            y[i, j] = a + z * (b - c) if u[5] >= 0.08 and 0 <= a + z * (b - c) <= 1 else u[6]
    kind.ask(s, rng, 0.0)
    assert 5 < flew.sum() < pop - 5
    assert s.trial == pytest.approx(y)

    kind.tell(s, cost(y))
    better = cost(y) < before.bat_cost
    moved = np.where(better[:, None], y, x)
    assert s.bats == pytest.approx(moved)
    assert s.velocity == pytest.approx(before.velocity / 2 + moved.mean(axis=0) - x.mean(axis=0))
    assert s.archive.cost == pytest.approx(np.sort([*before.archive.cost, *cost(y)[flew | better]])[:size])
    entered = cost(y) < before.archive.cost[-1]
    for rate, hits in (
        ("entry_success", entered[flew]),
        ("flight_success", better[flew]),
        ("search_success", better[~flew]),
    ):
        assert s.now[rate] == pytest.approx(0.9 * now[rate] + 0.1 * hits.mean())


@pytest.mark.parametrize(("pop", "per_dim"), [(30, 2), (30, 50), (4, 7)])
def test_haco_ba_keeps_both_its_population_and_its_archive_as_given(pop, per_dim):
    _, s, _ = after(2, f"haco-ba:pop={pop},archive_per_dim={per_dim}")
    assert (len(s.bats), len(s.archive.points)) == (pop, per_dim * DIM)


def test_a_wolf_moves_to_the_mean_of_three_points_in_the_problems_coordinates():
    kind, s, rng = after(3, "gwo:pop=5", [(-1, 3)] * DIM)
    r1, r2 = coming(rng, 5, 6 * DIM).reshape(5, 3, 2, DIM).transpose(2, 0, 1, 3)
    a, leaders, wolves = 2 * (1 - 0.25), 4 * s.leaders - 1, 4 * s.trial[:, None] - 1
    expected = (leaders - (2 * a * r1 - a) * abs(2 * r2 * leaders - wolves)).mean(axis=1)
    kind.ask(s, rng, 0.25)
    assert 4 * s.trial - 1 == pytest.approx(expected)


def test_a_de_trial_is_a_member_plus_half_the_difference_of_two_others():
    kind, s, rng = after(20, "de:pop=8,crossover=1")
    kind.ask(s, rng, 0.0)
    mutants = s.members[:, None, None] + 0.5 * (s.members[None, :, None] - s.members[None, None, :])
    for i, trial in enumerate(s.trial):
        assert any(len({i, *abc}) == 4 for abc in np.argwhere(abs(mutants - trial).max(axis=3) < 1e-14))


def test_lshade_remembers_weighted_lehmer_means_and_shrinks_linearly():
    kind, s, rng = after(0, "lshade:pop=20")
    assert kind.ask(s, rng, 0.5) == 12
    gains, parents, drawn = np.array([3.0, 1, 2, *[-1] * 9]), s.members[:3].copy(), s.drawn[:3, :2]
    kind.tell(s, s.cost[:12] - gains)
    assert s.memory[0] == pytest.approx(gains[:3] @ drawn**2 / (gains[:3] @ drawn))
    assert np.array_equal(s.replaced[: s.now.stored], parents)


def test_a_firefly_moves_toward_each_brighter_one_in_turn():
    kind, s, rng = after(0, "firefly:pop=4,noise=0,absorption=2")
    expected = s.flies.copy()
    for i, x in enumerate(expected):
        for brighter in s.flies[:i]:
            x += (0.2 + 0.8 * np.exp(-2 * ((brighter - x) ** 2).sum())) * (brighter - x)
    kind.ask(s, rng, 0.0)
    assert s.trial == pytest.approx(expected)


def test_a_strawberry_sends_a_root_and_a_runner_and_keeps_the_best_half():
    kind, s, rng = after(2, "strawberry:pop=4,root=0.01,runner=0.5")
    expected = s.mothers.repeat(2, axis=0) + np.tile([[0.01], [0.5]], (4, 1)) * (coming(rng, 8, DIM) - 0.5)
    kind.ask(s, rng, 0.0)
    kind.tell(s, cost(s.trial))
    assert s.trial == pytest.approx(expected)
    assert s.mothers[:2] == pytest.approx(expected[cost(expected).argsort()[:2]])


def test_ants_sample_around_the_best_with_the_deviation_of_equation_9():
    kind, s, rng = after(0, "aco:pop=5000,archive=10,rotate=false,spread=0.85")
    guide = s.archive.points[s.archive.row[0]]
    sigma = 0.85 * abs(s.archive.points - guide).sum(axis=0) / 9
    kind.ask(s, rng, 0.0)
    assert stats.kstest(((s.trial - guide) / sigma).ravel(), "norm").pvalue > 0.001


def test_rotated_ants_stay_in_the_plane_of_their_archive():
    kind, s, rng = after(0, "aco:pop=50,archive=10,rotate=true")
    s.archive.points[:, 2] = s.archive.points[:, :2].mean(axis=1)
    kind.ask(s, rng, 0.0)
    assert s.trial[:, 2] == pytest.approx(s.trial[:, :2].mean(axis=1))
    assert np.linalg.matrix_rank(s.trial - s.trial[0], 1e-6) == 2


@pytest.mark.parametrize("u", [0.01, 0.3, 0.5, 0.7, 0.99])
def test_the_genetic_operators_are_debs(u):
    assert spread_factor(u, 15.0) == pytest.approx((2 * u if u <= 0.5 else 1 / (2 - 2 * u)) ** (1 / 16))
    delta = (2 * u) ** (1 / 21) - 1 if u < 0.5 else 1 - (2 - 2 * u) ** (1 / 21)
    assert polynomial_step(u, 20.0) == pytest.approx(delta, rel=1e-7)


def test_crossover_keeps_the_parents_mean_and_mutation_its_rate():
    kind, s, rng = after(0, "ga:pop=20,mutation=0")
    kind.ask(s, rng, 0.0)
    sums = s.parents.points[:, None] + s.parents.points
    assert all(abs(sums - pair.sum(axis=0)).max(axis=2).min() < 1e-14 for pair in s.trial.reshape(10, 2, DIM))
    kind, s, rng = after(0, "ga:pop=5000,crossover=0,mutation=0.1")
    kind.ask(s, rng, 0.0)
    assert 1 - np.isin(s.trial, s.parents.points).mean() == pytest.approx(0.1, abs=0.01)


def test_a_tournament_picks_the_better_half_three_times_in_four():
    kind, s, rng = after(0, "ga:pop=2000,crossover=0,mutation=0")
    kind.ask(s, rng, 0.0)
    assert np.mean(cost(s.trial) < np.median(s.parents.cost)) == pytest.approx(0.75, abs=0.03)


def test_cuckoos_fly_by_mantegnas_steps_then_move_three_quarters_of_their_coordinates():
    assert cuckoo.mantegna_sigma(1.5) == pytest.approx(0.6966, abs=1e-4)
    kind, s, rng = after(0, "cuckoo:pop=3000")
    s.now.phase = 0
    kind.ask(s, rng, 0.0)
    steps = (s.trial - s.nests)[1:] / (s.nests[1:] - s.nests[0])
    z = np.random.default_rng(0).normal(size=(3, 9000))
    assert stats.ks_2samp(steps.ravel(), 0.01 * 0.6966 * z[0] / abs(z[1]) ** (1 / 1.5) * z[2]).pvalue > 0.001
    s.now.phase = 1
    kind.ask(s, rng, 0.0)
    assert (s.trial != s.nests).mean() == pytest.approx(0.75, abs=0.02)


def pbest_trials(s, pop, elite, pull=1.0):
    """Current-to-pbest/1/bin with the F and CR that `ask` drew. For each trial, the leaders that can explain it."""
    members, found = s.members[:pop], []
    pool, leaders = np.vstack([members, s.replaced[: s.now.stored]]), s.cost[:pop].argsort()[:elite]
    for i, (x, y, weight) in enumerate(zip(members, s.trial, s.drawn[:, 0], strict=False)):
        v = x + pull * weight * (members[leaders, None, None] - x) + weight * (members[:, None] - pool)
        v = np.where(v < 0, x / 2, np.where(v > 1, (x + 1) / 2, v))
        fits = np.argwhere((abs(v - y) < 1e-13)[..., y != x].all(axis=-1))
        found.append([(leaders[k], b) for k, a, b in fits if len({i, a, b}) == 3])
    return found


def test_jade_mutates_toward_one_of_the_best_and_moves_its_means_by_equations_9_and_11():
    kind, s, rng = after(3, "jade:pop=20,greed=0.2")
    means, parents, before = s.memory[0].copy(), s.members.copy(), s.cost.copy()
    kind.ask(s, rng, 0.9)
    explained = pbest_trials(s, 20, elite=4)
    assert all(explained) and any(all(b >= 20 for _, b in each) for each in explained)
    weights, rates = s.drawn[:3, :2].T
    kind.tell(s, before - np.array([3.0, 1, 2, 0, *[-1] * 16]))
    assert s.memory[0] == pytest.approx(0.9 * means + 0.1 * np.array([weights @ weights / weights.sum(), rates.mean()]))
    assert np.array_equal(s.members, np.vstack([s.trial[:3], parents[3:]]))


def test_jade_draws_f_from_a_cauchy_and_cr_from_a_normal_distribution():
    kind, s, rng = after(0, "jade:pop=4000")
    kind.ask(s, rng, 0.0)
    cauchy = stats.cauchy(0.5, 0.1).rvs(8000, random_state=0)
    assert stats.ks_2samp(s.drawn[:, 0], cauchy[cauchy > 0].clip(max=1)).pvalue > 0.001
    assert stats.kstest(s.drawn[:, 1], "norm", (0.5, 0.1)).pvalue > 0.001


@pytest.mark.parametrize(
    ("spent", "pop", "elite", "pull", "least_rate", "most_weight"),
    [(0.1, 58, 14, 0.7, 0.7, 0.7), (0.3, 46, 10, 0.8, 0.6, 0.7), (0.55, 31, 6, 1.2, 0, 0.7), (0.65, 25, 4, 1.2, 0, 1)],
)
def test_jso_follows_its_schedules(spent, pop, elite, pull, least_rate, most_weight):
    kind, s, rng = after(2, "jso:pop=64")
    s.memory[:2] = 0.95, -1.0
    assert kind.ask(s, rng, spent) == pop
    assert (s.drawn[:pop, 0].max(), s.drawn[:pop, 1].min()) == (most_weight, least_rate)
    explained = pbest_trials(s, pop, elite, pull)
    assert all(explained) and not all(pbest_trials(s, pop, elite - 2, pull))
    assert spent > 0.5 or all(any(leader != i for leader, _ in each) for i, each in enumerate(explained))


def test_jso_moves_a_slot_halfway_to_the_lehmer_means_and_never_the_last():
    kind, s, rng = after(0, "jso:pop=20,memory=2")
    kind.ask(s, rng, 0.0)
    gains, drawn = np.array([3.0, 1, 2, *[-1] * 17]), s.drawn[:3, :2].copy()
    expected = [(np.array([0.3, 0.8]) + gains[:3] @ drawn**2 / (gains[:3] @ drawn)) / 2, [0.9, 0.9]]
    for _ in range(2):
        kind.tell(s, s.cost - gains)
        assert s.memory == pytest.approx(np.array(expected))


def test_a_whale_spirals_encircles_or_searches_in_the_problems_coordinates():
    kind, s, rng = after(2, "woa:pop=40", [(-1, 3)] * DIM)
    twin, whales, best, a, moves = copy.deepcopy(rng), 4 * s.trial - 1, 4 * s.best - 1, 2 * (1 - 0.1), set()
    for x in whales:
        r1, r2, r3, p = uniforms(twin, 4)
        big_a, big_c, turns = 2 * a * r1 - a, 2 * r2, (-1.1 - 1) * r3 + 1
        moves.add(move := "spiral" if p >= 0.5 else "encircle" if abs(big_a) < 1 else "search")
        if move == "spiral":
            x[:] = abs(best - x) * np.exp(turns) * np.cos(2 * np.pi * turns) + best
        else:
            leader = best if move == "encircle" else whales[(40 * uniforms(twin, DIM)).astype(int), range(DIM)]
            x[:] = leader - big_a * abs(big_c * leader - x)
    kind.ask(s, rng, 0.1)
    assert len(moves) == 3
    assert 4 * s.trial - 1 == pytest.approx(whales)


def test_a_hawk_takes_one_of_six_moves_in_the_problems_coordinates():
    kind, s, rng = after(0, "hho:pop=80", [(-1, 3)] * DIM)
    hawks, rabbit, expected, taken = 4 * s.hawks - 1, 4 * s.rabbit - 1, [], set()
    for x, (e, coin, r1, r2, pick) in zip(hawks, coming(rng, 80, 5), strict=True):
        energy, jump, other, mean = 2 * (2 * e - 1) * (1 - 0.2), 2 * (1 - r1), hawks[int(80 * pick)], hawks.mean(axis=0)
        case = int(min(2 * abs(energy), 2)), coin >= 0.5
        moves = {
            (2, True): other - r1 * abs(other - 2 * r2 * x),
            (2, False): rabbit - mean - r1 * (-1 + r2 * 4),
            (1, True): rabbit - x - energy * abs(jump * rabbit - x),
            (0, True): rabbit - energy * abs(rabbit - x),
            (1, False): rabbit - energy * abs(jump * rabbit - x),
            (0, False): rabbit - energy * abs(jump * rabbit - mean),
        }
        expected.append(moves[case])
        taken.add(case)
    kind.ask(s, rng, 0.2)
    assert len(taken) == 6
    assert 4 * s.trial - 1 == pytest.approx(np.array(expected))


def test_a_hawk_whose_dive_fails_stays_and_tries_a_levy_flight():
    kind, s, rng = after(0, "hho:pop=3000", [(-1, 3)] * DIM)
    kind.ask(s, rng, 0.6)
    hawks, moved, dives, before = s.hawks.copy(), s.trial.copy(), s.dives.copy(), s.cost.copy()
    kind.tell(s, before + 1)
    assert np.array_equal(s.hawks, np.where(dives[:, None], hawks, moved))
    rows = kind.ask(s, rng, 0.6)
    assert rows == dives.sum()
    draw = np.random.default_rng(0)
    flights = draw.random(9000) * 0.6966 * draw.normal(size=9000) / abs(draw.normal(size=9000)) ** (1 / 1.5)
    assert stats.ks_2samp(4 * (s.trial[:rows] - moved[dives]).ravel(), flights).pvalue > 0.001
    better = np.arange(rows) % 2 == 0
    kind.tell(s, before[dives] + 1 - 2 * better)
    assert np.array_equal(s.hawks[dives], np.where(better[:, None], s.trial[:rows], hawks[dives]))
    assert kind.ask(s, rng, 0.6) == 3000


def test_a_cycle_of_bees_is_employed_ones_then_as_many_onlookers_then_a_scout():
    pop = 3000
    kind, s, rng = after(0, f"abc:pop={pop},limit=3")
    s.cost[:] = np.tile([-1.0, 0.0, 3.0], pop // 3)  # fitness 2, 1 and 1/4
    assert kind.ask(s, rng, 0.0) == pop
    expected, bees, (_, j, k, u) = s.sources.copy(), np.arange(pop), s.draws.T
    j, k = (j * DIM).astype(int), (k * (pop - 1)).astype(int)
    expected[bees, j] += (2 * u - 1) * (s.sources[bees, j] - s.sources[k + (k >= bees), j])
    assert s.trial == pytest.approx(expected)

    passes = []
    kind.tell(s, s.cost.copy())  # a tie is a failure
    while sum(map(len, passes)) < pop:
        passes.append(s.visited[: kind.ask(s, rng, 0.0)].copy())
        kind.tell(s, s.cost[passes[-1]])
    assert sum(map(len, passes)) == pop
    assert np.bincount(passes[0] % 3) / (pop / 3) == pytest.approx(0.1 + 0.9 * np.array([2, 1, 0.25]) / 2, abs=0.04)

    assert kind.ask(s, rng, 0.0) == 1 and s.failures[0] == 3
    kind.tell(s, np.array([1e9]))
    assert (s.cost[0], s.failures[0], s.sources[0].tolist()) == (1e9, 0, s.trial[0].tolist())
    assert kind.ask(s, rng, 0.0) == pop

"""Functions as users write them, each in NumPy and as loops, for `compiling.py`.

`TUNED` were profiled while `compile=True` was built. `UNSEEN` were written afterwards, and led to no change in it.
"""

import math

import numpy as np

draw = np.random.default_rng(0)
SHIFT = draw.uniform(-2, 2, 30)
SIZE = draw.lognormal(3.5, 1.3, 93)
EFFORT = 2.94 * SIZE**0.91 * draw.lognormal(0, 0.35, 93)


def rastrigin(x):
    z = x - SHIFT
    return 10 * len(z) + np.sum(z**2 - 10 * np.cos(2 * np.pi * z))


def rastrigin_loops(x):
    total = 10.0 * len(x)
    for j in range(len(x)):
        z = x[j] - SHIFT[j]
        total += z**2 - 10 * math.cos(2 * math.pi * z)
    return total


def cocomo(x):
    return np.mean(np.abs(EFFORT - x[0] * SIZE ** x[1]) / EFFORT)


def cocomo_loops(x):
    total = 0.0
    for size, effort in zip(SIZE, EFFORT):  # noqa: B905
        total += abs(effort - x[0] * size ** x[1]) / effort
    return total / len(SIZE)


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def rosenbrock_loops(x):
    total = 0.0
    for j in range(len(x) - 1):
        total += 100 * (x[j + 1] - x[j] ** 2) ** 2 + (1 - x[j]) ** 2
    return total


def ackley(x):
    return 20 + np.e - 20 * np.exp(-0.2 * np.sqrt(np.mean(x**2))) - np.exp(np.mean(np.cos(2 * np.pi * x)))


def ackley_loops(x):
    squares = cosines = 0.0
    for value in x:
        squares += value**2
        cosines += math.cos(2 * math.pi * value)
    return 20 + math.e - 20 * math.exp(-0.2 * math.sqrt(squares / len(x))) - math.exp(cosines / len(x))


FEATURES, LABELS = draw.normal(size=(100, 8)), draw.choice([-1.0, 1.0], 100)


def logistic(w):
    return np.sum(np.log(1 + np.exp(-LABELS * (FEATURES @ w)))) + 0.1 * np.dot(w, w)


def logistic_loops(w):
    loss = 0.0
    for i in range(len(LABELS)):
        score = 0.0
        for j in range(len(w)):
            score += FEATURES[i, j] * w[j]
        loss += math.log(1 + math.exp(-LABELS[i] * score))
    for j in range(len(w)):
        loss += 0.1 * w[j] ** 2
    return loss


def pendulum(x):
    state, cost = np.array([1.0, 0.0]), 0.0
    for _ in range(50):
        state = state + 0.05 * np.array([state[1], -np.sin(state[0]) - np.tanh(x[0] * state[0] + x[1] * state[1])])
        cost += np.sum(state**2)
    return cost


def pendulum_loops(x):
    angle, speed, cost = 1.0, 0.0, 0.0
    for _ in range(50):
        angle, speed = angle + 0.05 * speed, speed - 0.05 * (math.sin(angle) + math.tanh(x[0] * angle + x[1] * speed))
        cost += angle**2 + speed**2
    return cost


TUNED = {
    "rastrigin": [(-5.12, 5.12)] * 30,
    "cocomo": [(0.1, 10), (0.1, 2)],
    "rosenbrock": [(-5, 10)] * 30,
    "ackley": [(-32, 32)] * 10,
    "logistic": [(-3, 3)] * 8,
    "pendulum": [(0, 5)] * 2,
}
UNSEEN = {}

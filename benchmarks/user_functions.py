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


def griewank(x):
    return 1 + np.sum(x**2) / 4000 - np.prod(np.cos(x / np.sqrt(np.arange(1, len(x) + 1))))


def griewank_loops(x):
    total, product = 0.0, 1.0
    for j in range(len(x)):
        total += x[j] ** 2 / 4000
        product *= math.cos(x[j] / math.sqrt(j + 1))
    return 1 + total - product


def michalewicz(x):
    return -np.sum(np.sin(x) * np.sin(np.arange(1, len(x) + 1) * x**2 / np.pi) ** 20)


def michalewicz_loops(x):
    total = 0.0
    for j, value in enumerate(x):
        total -= math.sin(value) * math.sin((j + 1) * value**2 / math.pi) ** 20
    return total


def schwefel(x):
    return 418.9829 * len(x) - np.sum(x * np.sin(np.sqrt(np.abs(x))))


def schwefel_loops(x):
    total = 418.9829 * len(x)
    for value in x:
        total -= value * math.sin(math.sqrt(abs(value)))
    return total


def styblinski(x):
    return 0.5 * np.sum(x**4 - 16 * x**2 + 5 * x)


def styblinski_loops(x):
    total = 0.0
    for value in x:
        total += 0.5 * (value**4 - 16 * value**2 + 5 * value)
    return total


TIMES = np.linspace(0, 10, 200)
SIGNAL = 2 * np.exp(-0.3 * TIMES) * np.cos(3 * TIMES + 1) + draw.normal(0, 0.05, 200)


def oscillator(p):
    amplitude, decay, frequency, phase = p
    return np.sum((amplitude * np.exp(-decay * TIMES) * np.cos(frequency * TIMES + phase) - SIGNAL) ** 2)


def oscillator_loops(p):
    total = 0.0
    for i in range(len(TIMES)):
        total += (p[0] * math.exp(-p[1] * TIMES[i]) * math.cos(p[2] * TIMES[i] + p[3]) - SIGNAL[i]) ** 2
    return total


INPUTS = draw.normal(size=(60, 3))
TARGETS = np.sin(INPUTS.sum(axis=1))


def network(w):
    hidden = np.tanh(INPUTS @ w[:15].reshape(3, 5) + w[15:20])
    return np.mean((hidden @ w[20:25] - TARGETS) ** 2)


def network_loops(w):
    total = 0.0
    for i in range(len(TARGETS)):
        output = 0.0
        for unit in range(5):
            signal = w[15 + unit]
            for j in range(3):
                signal += INPUTS[i, j] * w[5 * j + unit]
            output += w[20 + unit] * math.tanh(signal)
        total += (output - TARGETS[i]) ** 2
    return total / len(TARGETS)


def morse(x):
    atoms, energy = x.reshape(-1, 3), 0.0
    for i in range(1, len(atoms)):
        pull = np.exp(3 * (1 - np.sqrt(np.sum((atoms[:i] - atoms[i]) ** 2, axis=1))))
        energy += np.sum(pull * (pull - 2))
    return energy


def morse_loops(x):
    energy = 0.0
    for i in range(0, len(x), 3):
        for j in range(0, i, 3):
            gap = math.sqrt((x[i] - x[j]) ** 2 + (x[i + 1] - x[j + 1]) ** 2 + (x[i + 2] - x[j + 2]) ** 2)
            pull = math.exp(3 * (1 - gap))
            energy += pull * (pull - 2)
    return energy


LIFETIMES = 5 * draw.weibull(1.5, 300)


def weibull(p):
    shape, scale = p
    return -np.sum(np.log(shape / scale) + (shape - 1) * np.log(LIFETIMES / scale) - (LIFETIMES / scale) ** shape)


def weibull_loops(p):
    total = 0.0
    for age in LIFETIMES:
        total -= math.log(p[0] / p[1]) + (p[0] - 1) * math.log(age / p[1]) - (age / p[1]) ** p[0]
    return total


TUNED = {
    "rastrigin": [(-5.12, 5.12)] * 30,
    "cocomo": [(0.1, 10), (0.1, 2)],
    "rosenbrock": [(-5, 10)] * 30,
    "ackley": [(-32, 32)] * 10,
    "logistic": [(-3, 3)] * 8,
    "pendulum": [(0, 5)] * 2,
}
UNSEEN = {
    "griewank": [(-600, 600)] * 20,
    "michalewicz": [(0, math.pi)] * 10,
    "schwefel": [(-500, 500)] * 50,
    "styblinski": [(-5, 5)] * 20,
    "oscillator": [(0, 5), (0, 2), (0, 10), (0, 2 * math.pi)],
    "network": [(-3, 3)] * 25,
    "morse": [(-2, 2)] * 21,
    "weibull": [(0.2, 5), (0.5, 20)],
}

"""Objective functions as people write them, for `compiling.py`. All their data are made up.

They were written after `compile=True`, with no thought for a compiler, and it was not tuned on them.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special, stats
from scipy.spatial.distance import cdist

draw = np.random.default_rng(0)

TIMES = np.linspace(0, 10, 200)
SIGNAL = 2 * np.exp(-0.3 * TIMES) * np.cos(3 * TIMES + 1) + draw.normal(0, 0.05, 200)


def damped(t, amplitude, decay, frequency, phase):
    return amplitude * np.exp(-decay * t) * np.cos(frequency * t + phase)


def oscillator(p):
    """A damped oscillator fitted to 200 points"""
    return np.sum((damped(TIMES, *p) - SIGNAL) ** 2)


WAVENUMBERS = np.linspace(0, 100, 250)
ABSORBANCE = 1 / (1 + (WAVENUMBERS - 30) ** 2 / 9) + draw.normal(0, 0.02, 250)


def lorentzians(p):
    """Three Lorentzian peaks, summed in a loop"""
    spectrum = 0
    for height, centre, width in p.reshape(3, 3):
        spectrum += height / (1 + ((WAVENUMBERS - centre) / width) ** 2)
    return np.mean((spectrum - ABSORBANCE) ** 2)


SALES = pd.DataFrame({"price": draw.uniform(5, 20, 120), "adverts": draw.uniform(0, 9, 120)})
SALES["units"] = draw.poisson(400 / SALES["price"] * (1 + 0.05 * SALES["adverts"]))


def demand(p):
    """A Poisson regression on a DataFrame"""
    mean = p[0] * SALES["price"] ** -p[1] * (1 + p[2] * SALES["adverts"])
    return -stats.poisson.logpmf(SALES["units"], mean).sum()


CHANGES = draw.standard_t(5, 500) * 0.01


def garch(p):
    """The likelihood of a GARCH model of 500 days"""
    omega, alpha, beta = p
    variance = np.zeros(len(CHANGES))
    variance[0] = CHANGES.var()
    for t in range(1, len(CHANGES)):
        variance[t] = omega + alpha * CHANGES[t - 1] ** 2 + beta * variance[t - 1]
    return 0.5 * np.sum(np.log(2 * np.pi * variance) + CHANGES**2 / variance)


STRIKES = np.linspace(80, 120, 21)
QUOTES = np.maximum(100 - STRIKES, 0) + 4 * np.exp(-((STRIKES - 100) ** 2) / 300)


def smile(p):
    """Option prices, with `scipy.stats.norm`"""
    volatility = p[0] + p[1] * np.log(STRIKES / 100) ** 2
    d1 = np.log(100 / STRIKES) / volatility + volatility / 2
    prices = 100 * stats.norm.cdf(d1) - STRIKES * stats.norm.cdf(d1 - volatility)
    return np.abs(prices - QUOTES).mean()


ATTRIBUTES, CHOSEN = draw.normal(size=(150, 3, 4)), draw.integers(3, size=150)


def logit(beta):
    """A multinomial logit, with `logsumexp`"""
    utility = (ATTRIBUTES * beta).sum(axis=2)
    return np.sum(special.logsumexp(utility, axis=1) - utility[np.arange(150), CHOSEN])


HOMES = draw.uniform(0, 10, (80, 2))


def depots(x):
    """Four depots for 80 homes, with `cdist`"""
    return cdist(HOMES, x.reshape(-1, 2)).min(axis=1).sum()


@dataclass
class Battery:
    capacity: float
    efficiency: float
    prices: np.ndarray

    def cost(self, plan):
        """A day of a battery, as a method"""
        charge, paid = self.capacity / 2, 0.0
        for price, power in zip(self.prices, plan, strict=True):
            power = np.clip(power, -charge, self.capacity - charge)
            charge += power
            paid += price * (power / self.efficiency if power > 0 else power * self.efficiency)
        return paid


def pendulum(gains):
    """A controlled pendulum, in 50 steps"""
    angle, speed, cost = 1.0, 0.0, 0.0
    for _ in range(50):
        torque = math.tanh(gains[0] * angle + gains[1] * speed)
        angle, speed = angle + 0.05 * speed, speed - 0.05 * (math.sin(angle) + torque)
        cost += angle**2 + speed**2
    return cost


MEASURED = np.exp(-np.arange(60) / 20) - np.exp(-np.arange(60) / 5)


def reactions(k):
    """Two reactions, by Euler's method on small arrays"""
    amounts = np.array([1.0, 0.0, 0.0])
    history = []
    for _ in range(60):
        history.append(amounts[1])
        first, second = k[0] * amounts[0], k[1] * amounts[1]
        amounts = amounts + np.array([-first, first - second, second])
    return np.linalg.norm(np.array(history) - MEASURED)


DURATIONS = draw.integers(1, 20, (12, 4)).tolist()


def makespan(keys):
    """A flow shop of 12 jobs, on lists"""
    finished = [0] * 4
    for job in np.argsort(keys):
        for machine, duration in enumerate(DURATIONS[job]):
            finished[machine] = max(finished[machine], finished[machine - 1] if machine else 0) + duration
    return finished[-1]


def spring(x):
    """A spring's weight, with penalties"""
    wire, coil, turns = x
    limits = [1 - coil**3 * turns / (71785 * wire**4), 1 - 140.45 * wire / (coil**2 * turns), (wire + coil) / 1.5 - 1]
    return (turns + 2) * coil * wire**2 + 1e3 * sum(max(0, limit) ** 2 for limit in limits)


def cluster(x):
    """A Lennard-Jones cluster of 7 atoms"""
    atoms = x.reshape(-1, 3)
    energy = 0
    for i in range(len(atoms)):
        for j in range(i):
            distance = np.linalg.norm(atoms[i] - atoms[j])
            energy += 4 * (distance**-12 - distance**-6)
    return energy


INPUTS = draw.normal(size=(60, 3))
TARGETS = np.sin(INPUTS.sum(axis=1))


def network(w):
    """A network of 25 weights on 60 rows"""
    hidden = np.tanh(INPUTS @ w[:15].reshape(3, 5) + w[15:20])
    return np.mean((hidden @ w[20:25] - TARGETS) ** 2)


CASES = {
    fun.__name__: (fun, bounds)
    for fun, bounds in [
        (oscillator, [(0, 5), (0, 2), (0, 10), (0, 2 * math.pi)]),
        (lorentzians, [(0, 2), (0, 100), (0.5, 20)] * 3),
        (demand, [(10, 1000), (0.1, 3), (0, 0.2)]),
        (garch, [(1e-6, 1e-3), (0, 0.5), (0, 0.99)]),
        (smile, [(0.01, 1), (0, 5)]),
        (logit, [(-3, 3)] * 4),
        (depots, [(0, 10)] * 8),
        (Battery(10, 0.9, draw.uniform(5, 30, 24)).cost, [(-3, 3)] * 24),
        (pendulum, [(0, 5)] * 2),
        (reactions, [(0, 0.5)] * 2),
        (makespan, [(0, 1)] * 12),
        (spring, [(0.05, 2), (0.25, 1.3), (2, 15)]),
        (cluster, [(-2, 2)] * 21),
        (network, [(-3, 3)] * 25),
    ]
}

"""Training a network from given initial weights.

Adam (Kingma and Ba 2015) minimises the mean squared error in shuffled mini-batches, and early stopping chooses the
number of epochs. A trial is one such fit, with its losses and its times recorded.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from pandas import DataFrame

from metaopt.core.arrays import Floats, Ints
from metaopt.core.jit import clock, kernel
from metaopt.core.lanes import Singles, aligned_zeros
from metaopt.core.random import make_rng, shuffle
from metaopt_problems.effort.models.network import layers
from metaopt_problems.effort.models.network.layers import CHUNK, Net, backward, forward
from metaopt_problems.effort.models.network.settings import NetworkSettings, Shape
from metaopt_problems.effort.models.preprocessing import learn_encoding
from metaopt_problems.effort.validation.splits import Split, cross_predict, repeated_folds

_BETA_1 = 0.9
_BETA_2 = 0.999
_EPSILON = 1e-8
_FLOOR = np.float32(1e-30)  # keeps the moments of idle weights from decaying into slow subnormal numbers

ACTIVATIONS = {"relu": layers.RELU, "morlet": layers.MORLET}

_CELLS_A_SLICE = 2_000_000_000  # rows x weights between returns to Python, where Ctrl-C is noticed


PAPER_EPOCHS = 100
_MOST_EPOCHS = 300
_FOLDS = 3
LARGE = 3_000  # rows; one fold of so many is a steady judge, and an epoch is many steps
_PATIENCE = 20  # epochs without a better validation loss
_PATIENCE_IF_LARGE = 5

MARK = 20  # starts are compared on the way to the training loss that a standard start has at this epoch


@kernel
def find_gradient(net: Net, x: Floats, y: Floats, rows: Ints, gradient: Singles) -> None:
    """The gradient of half the mean squared error over these rows."""
    outputs = net.values[net.unit_at[-1] :]
    errors = net.errors[net.unit_at[-1] :]
    for start in range(0, len(rows), CHUNK):
        chunk = rows[start : start + CHUNK]
        forward(net, x, chunk)
        for project in range(CHUNK):
            errors[project] = (outputs[project] - y[chunk[project]]) / len(rows) if project < len(chunk) else 0.0
        backward(net, gradient, start > 0)


@kernel
def _update(weights: Singles, gradient: Singles, mean: Singles, square: Singles, rate: float, step: int) -> None:
    """One step of Adam, whose `mean` and `square` are the two moments of the gradient."""
    size = np.float32(rate * math.sqrt(1.0 - _BETA_2 ** float(step)) / (1.0 - _BETA_1 ** float(step)))
    for k in range(len(weights)):
        slope = gradient[k]
        moved = np.float32(_BETA_1) * mean[k] + np.float32(1.0 - _BETA_1) * slope
        mean[k] = moved if abs(moved) > _FLOOR else np.float32(0.0)
        square[k] = np.float32(_BETA_2) * square[k] + np.float32(1.0 - _BETA_2) * slope * slope + _FLOOR
        weights[k] -= size * mean[k] / (np.sqrt(square[k]) + np.float32(_EPSILON))


@kernel
def descend(net: Net, memory: Singles, x: Floats, y: Floats, rows: Ints, batch: int, rate: float, steps: int) -> int:
    """Take a step for each batch of the rows, and return the steps so far. `memory` is a gradient and two moments."""
    for start in range(0, len(rows), batch):
        steps += 1
        find_gradient(net, x, y, rows[start : start + batch], memory[0])
        _update(net.weights, memory[0], memory[1], memory[2], rate, steps)
    return steps


class Network:
    """A network that predicts and learns. It has working memory of its own, so it serves one thread."""

    def __init__(self, shape: Shape, weights: Floats) -> None:
        self.shape = shape
        self.net = layers.make_net(np.array(shape.sizes, np.int64), ACTIVATIONS[shape.activation])
        layers.set_weights(self.net, weights)

    @property
    def weights(self) -> Floats:
        return self.unpadded(self.net.weights)

    def unpadded(self, blocks: Singles) -> Floats:
        """Weights or their gradient, from the padded blocks to the order of `Shape.split`."""
        weights = np.empty(self.shape.weights)
        layers.copy_out(self.net, blocks, weights)
        return weights

    def predict(self, x: Floats) -> Floats:
        return self.values(-1, x)[:, 0]

    def loss(self, x: Floats, y: Floats) -> float:
        """The mean squared error."""
        return float(np.mean(np.square(self.predict(x) - y)))

    def train(self, x: Floats, y: Floats, epochs: int, batch: int, rate: float, seed: int) -> Iterator[int]:
        """Run Adam. Yields 0 first, and then the number of each epoch as it ends."""
        memory = aligned_zeros(3 * len(self.net.weights)).reshape(3, -1)
        rng = make_rng(seed)
        order = np.arange(len(x), dtype=np.int64)
        steps = 0
        slices = self._slices(order, batch)
        yield 0
        for epoch in range(1, epochs + 1):
            shuffle(rng, order)
            for rows in slices:
                steps = descend(self.net, memory, x, y, rows, batch, rate, steps)
            yield epoch

    def values(self, level: int, x: Floats) -> Floats:
        """The values of one level's units, for each row. Level 0 is the inputs."""
        out = np.empty((len(x), self.shape.sizes[level]))
        for rows in self._slices(np.arange(len(x), dtype=np.int64), layers.CHUNK):
            layers.read_level(self.net, level, x, rows, out[rows[0] :].ravel())
        return out

    def _slices(self, rows: Ints, batch: int) -> list[Ints]:
        """Cut rows into runs of whole batches, each short enough for Ctrl-C to be noticed soon."""
        step = batch * max(_CELLS_A_SLICE // (len(self.net.weights) * max(batch, layers.CHUNK)), 1)
        return [rows[start : start + step] for start in range(0, len(rows), step)]


Start = Callable[[Floats, Floats], Network]  # an untrained network, from the rows that it may see


def inner_splits(settings: NetworkSettings, rows: int, seed: int) -> list[Split]:
    """The splits that choose the epochs: none if the number is given, or if there are too few rows."""
    if settings.epochs is not None or rows < _FOLDS:
        return []
    splits = repeated_folds(rows, _FOLDS, 1, seed)
    return splits[:1] if rows > LARGE else splits


def choose_epochs(settings: NetworkSettings, start: Start, x: Floats, y: Floats, seed: int) -> int:
    """Stop early: the epoch of least loss in a cross-validation within the training rows.

    Each fold has a start of its own, which never sees the rows that judge it.
    """
    splits = inner_splits(settings, len(y), seed)
    if not splits:
        return PAPER_EPOCHS if settings.epochs is None else settings.epochs
    runs = []
    judges = []
    for _, train, test in splits:
        network = start(x[train], y[train])
        runs.append(network.train(x[train], y[train], _MOST_EPOCHS, settings.batch, settings.rate, seed))
        judges.append((network, x[test], y[test]))
    best = 0
    least = math.inf
    patience = _PATIENCE_IF_LARGE if len(y) > LARGE else _PATIENCE
    for epoch, *_others in zip(*runs, strict=True):
        loss = sum(network.loss(inputs, targets) for network, inputs, targets in judges)
        if loss < least:
            best = epoch
            least = loss
        elif epoch - best >= patience:
            break
    return best


class Trial(NamedTuple):
    """One fit: its estimates, its loss after each epoch, and where its time went."""

    estimates: Floats  # of the split's test rows, after `epochs`
    epochs: int
    training_loss: Floats  # from epoch 0 on, whatever `epochs` is
    test_loss: Floats
    start_seconds: float
    stopping_seconds: float  # with the starts of its folds
    training_seconds: float


def run_trial(
    settings: NetworkSettings, start: Start, X: DataFrame, y: Floats, split: Split, watched: int, seed: int
) -> Trial:
    """Fit as the model `dnn` does, and train on to epoch `watched` for the sake of the curves."""
    encoding, inputs, targets = learn_encoding(X.iloc[split.train], y[split.train], settings.scaling)
    tested = X.iloc[split.test]
    test_inputs, test_targets = encoding.encode(tested, y[split.test])
    began = clock()
    epochs = choose_epochs(settings, start, inputs, targets, seed)
    stopped = clock()
    network = start(inputs, targets)
    started = clock()
    resumed = started
    losses = []
    training_seconds = 0.0
    for epoch in network.train(inputs, targets, max(epochs, watched), settings.batch, settings.rate, seed):
        if epoch <= epochs:
            training_seconds += clock() - resumed
        if epoch <= watched:
            losses.append((network.loss(inputs, targets), network.loss(test_inputs, test_targets)))
        if epoch == epochs:
            estimates = encoding.efforts(network.predict(test_inputs), tested)
        resumed = clock()
    training_loss, test_loss = np.array(losses).T
    return Trial(estimates, epochs, training_loss, test_loss, started - stopped, stopped - began, training_seconds)


def estimates_of(trials: Sequence[Trial], splits: Sequence[Split], rows: int) -> Floats:
    """The trials' held-out estimates, with a row for each repeat, as `metrics.score_repeats` takes them."""
    return cross_predict(splits, rows, lambda number, _: trials[number].estimates)


def epochs_to_mark(searched: Floats, standard: Floats) -> int | None:
    """The first epoch at which one training loss is as low as the other is at `MARK`."""
    return next((epoch for epoch, loss in enumerate(searched) if loss <= standard[MARK]), None)

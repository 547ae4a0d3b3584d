"""The network experiments of ul Hassan et al. (2022): their Table 6, and Figures 8 to 11."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.seeds import derive_seed
from metaopt_problems.effort import metrics
from metaopt_problems.effort.models import create
from metaopt_problems.effort.models.network.model import Dnn
from metaopt_problems.effort.models.network.trial import Trial, estimates_of, run_trial
from metaopt_problems.effort.papers.replication import OURS, Claim, Exhibit, Row, bars
from metaopt_problems.effort.papers.study import Study
from metaopt_problems.effort.tables import Table
from metaopt_problems.effort.validation.splits import Split, repeated_folds

FOLDS = 3
MEASURES = {"MRE": "mdmre", "MMRE": "mmre", "MBRE": "mbre", "PRED": "pred25"}
NOTES = (
    "The networks are 50-100-50, min-max scaled and trained for 100 epochs. NN starts from Glorot's weights, and the "
    "others from a search over all weights. An estimate under 1% of the least past effort is raised to that. "
    "Our defaults: dnn, leak-free.",
    "Table 6: the paper names no unit or machine; ours are seconds here, to search and train once. WNN-FA-MORLET is "
    "the Morlet network after firefly, and Deep-MNN the network after cuckoo. ECS-DBN, a classifier, is not built.",
    "Figure 9: the paper does not define accuracy; here it is 1 - MAE / the range of effort, averaged over the tables.",
)

_PROPOSED = "HACO-BA-DNN"
_GUESS = "guessing the median"
_NETWORKS = {
    "NN": "dnn:scaling=minmax,init=glorot",
    "WNN-FA-MORLET": "dnn:scaling=minmax,init=all,algo=firefly,activation=morlet",
    "Deep-MNN": "dnn:scaling=minmax,init=all,algo=cuckoo",
    _PROPOSED: "dnn:scaling=minmax,init=all,algo=haco-ba",
}
_EPOCHS = (50, 100)  # of Table 6
_FULL = _EPOCHS[-1]  # of all else
_TABLE_6 = {
    "WNN-FA-MORLET": (7.68, 16.91),
    "Deep-MNN": (6.96, 13.84),
    "ECS-DBN": (8.29, 18.23),
    _PROPOSED: (5.32, 11.7),
}
_ACCURACY = {"NN": 85.0, _PROPOSED: 98.0}  # from the text on Figure 9


class _Finding(NamedTuple):
    scores: dict[str, float]  # with "seconds" and "accuracy"
    loss: Floats  # on the rows that were scored


_Pair = tuple[_Finding, _Finding]  # as described, and leak-free


def experiments(
    study: Study, tables: Mapping[str, Table], repeats: int
) -> tuple[list[Exhibit], dict[str, Callable[[Any], None]], list[Claim]]:
    timed = next(iter(tables))
    cases = [(name, method, _FULL) for name in reversed(list(tables)) for method in _ACCURACY]
    cases += [(timed, method, epochs) for method in _TABLE_6 if method in _NETWORKS for epochs in _EPOCHS]
    specs = {case: f"{_NETWORKS[case[1]]},epochs={case[2]}" for case in cases}
    specs |= {(name, "ours", 0): "dnn" for name in tables}
    jobs = [(spec, tables[case[0]], repeats, study.seed) for case, spec in specs.items()]
    found = dict(zip(specs, study.map(_examine, jobs), strict=True))

    def pair(case: tuple[str, str, int], key: str) -> tuple[float, float]:
        return (found[case][0].scores[key], found[case][1].scores[key]) if case in found else (np.nan, np.nan)

    times = [
        Row((method, str(epochs)), printed, *pair((timed, method, epochs), "seconds"))
        for method, figures in _TABLE_6.items()
        for epochs, printed in zip(_EPOCHS, figures, strict=True)
    ]
    accuracy = [
        Row((method,), printed, *np.mean([pair((name, method, _FULL), "accuracy") for name in tables], axis=0))
        for method, printed in _ACCURACY.items()
    ]
    accuracy.append(
        Row((_GUESS,), np.nan, *np.mean([_guessing(each, repeats, study.seed) for each in tables.values()], axis=0))
    )
    errors = [
        Row((name, method, label), np.nan, *pair((name, method, _FULL), key), pair((name, "ours", 0), key)[1:])
        for name in tables
        for method in _ACCURACY
        for label, key in MEASURES.items()
    ]
    mmre = [row.under(*row.keys[:2]) for row in errors if row.keys[2] == "MMRE"]
    title = "Figure 11: NN and the proposed network"
    exhibits = [
        Exhibit("table-6", f"Table 6: execution time, on {timed}", ("method", "epochs"), times),
        Exhibit("figure-9", "Figure 9: accuracy, %", ("method",), accuracy),
        Exhibit("figure-11-mmre", f"{title}, MMRE", ("data", "method"), mmre, OURS),
        Exhibit("figure-11", title, ("data", "method", "metric"), errors, OURS, brief=False),
    ]
    figures: dict[str, Callable[[Any], None]] = {
        "figure-8": bars(
            times,
            "Figure 8: execution time, by epochs",
            "seconds, here",
            printed_as="time, in the paper's unnamed unit",
        ),
        "figure-9": bars(
            accuracy, "Figure 9: accuracy", "1 - MAE / range of effort, %", printed_as="%, not defined in the paper"
        ),
        "figure-10": partial(_draw_losses, {name: found[name, _PROPOSED, _FULL] for name in tables}),
        "figure-11": bars(mmre, title, "MMRE", OURS),
    }
    return exhibits, figures, _claims({row.keys[0]: row.leak_free for row in accuracy})


def _claims(accuracy: Mapping[str, float]) -> list[Claim]:
    proposed, plain, guess = accuracy[_PROPOSED], accuracy["NN"], accuracy[_GUESS]
    beaten = ("neither network", "one of the networks", "both networks")[int(guess > proposed) + int(guess > plain)]
    return [
        Claim(
            "The network is more accurate when HACO-BA chooses its initial weights.",
            metrics.beats(100 - proposed, 100 - plain),
            f"Its accuracy is {proposed:.1f}%, against {plain:.1f}% from random weights.",
        ),
        Claim(
            "That accuracy shows a good estimator.",
            metrics.beats(100 - proposed, 100 - guess),
            f"Guessing the median effort scores {guess:.1f}%, which beats {beaten}.",
        ),
    ]


def _accuracy(y: Floats, estimates: Floats) -> float:
    return float(100 * (1 - metrics.score_repeats(y, estimates)["mae"] / np.ptp(y)))


def _guessing(table: Table, repeats: int, seed: int) -> tuple[float, float]:
    """The accuracy of the median past effort: on the rows that gave it, and on the networks' held-out folds."""
    y = table.y.to_numpy(float)
    held_out = create("median").held_out(table.X, y, repeated_folds(len(y), FOLDS, repeats, seed), seed)
    return _accuracy(y, np.full((1, len(y)), np.median(y))), _accuracy(y, held_out)


def _examine(spec: str, table: Table, repeats: int, seed: int) -> _Pair:
    model, y = create(spec), table.y.to_numpy(float)
    assert isinstance(model, Dnn)

    def run(split: Split) -> Trial:
        own = derive_seed(seed, split.repeat)
        return run_trial(model, partial(model.start, seed=own), table.X, y, split, model.epochs or 0, own)

    def examine(splits: list[Split]) -> _Finding:
        trials = [run(split) for split in splits]
        estimates = estimates_of(trials, splits, len(y))
        scores = metrics.score_repeats(y, estimates)
        scores["accuracy"] = _accuracy(y, estimates)
        scores["seconds"] = float(np.median([each.start_seconds + each.training_seconds for each in trials]))
        return _Finding(scores, np.mean([each.test_loss for each in trials], axis=0))

    rows = np.arange(len(y))
    on_all_rows = [Split(repeat, rows, rows) for repeat in range(repeats)]
    return examine(on_all_rows), examine(repeated_folds(len(y), FOLDS, repeats, seed))


def _draw_losses(found: Mapping[str, _Pair], axes: Any) -> None:
    for colour, (name, (described, leak_free)) in enumerate(found.items()):
        axes.plot(described.loss, "-", color=f"C{colour}", label=f"{name}, as described")
        axes.plot(leak_free.loss, "--", color=f"C{colour}", label=f"{name}, leak-free")
    axes.set(yscale="log", xlabel="epoch", ylabel="mean squared error, scaled", title=f"Figure 10: {_PROPOSED}'s loss")
    axes.figure.legend(loc="outside right center")

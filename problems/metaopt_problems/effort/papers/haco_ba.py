"""ul Hassan et al. (2022): COCOMO tuned by three algorithms, and a network whose initial weights HACO-BA chooses."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from metaopt.core.arrays import Floats
from metaopt.core.seeds import derive_seed
from metaopt_problems.effort import metrics
from metaopt_problems.effort.constants import IN_COCOMO2_RATINGS
from metaopt_problems.effort.models import create
from metaopt_problems.effort.models.network.model import Dnn
from metaopt_problems.effort.models.network.training import Trial, estimates_of, run_trial
from metaopt_problems.effort.papers.study import OURS, Claim, Draw, Exhibit, Replication, Row, Study, bars
from metaopt_problems.effort.tables import Table, load
from metaopt_problems.effort.validation.splits import Split, repeated_folds

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CITATION = (
    "ul Hassan et al., Optimizing Deep Learning Model for Software Cost Estimation Using Hybrid Meta-Heuristic "
    "Algorithmic Approach, 2022"
)
_WHY = (
    "The printed errors are on a scale that the paper's formulas do not give, and the described column scores each "
    "fit on the projects that it learned from, whereas the leak-free column scores it on projects held out."
)
_FIGURES = {"nasa93": 4, "cocomo81": 5, "kemerer": 6}
_METHODS = {
    "Basic COCOMO": "cocomo81:form=basic,fit=none",
    "BAT": "cocomo2:fit=ab,loss=mmre,algo=bat",
    "ACO": "cocomo2:fit=ab,loss=mmre,algo=aco",
    "HACO-BA": "cocomo2:fit=ab,loss=mmre,algo=haco-ba",
}
_TABLE_4 = {  # MRE, MMRE, MBRE and PRED of each method
    "nasa93": ((1.93, 4.95, 6.39, 8.04), (1.51, 3.87, 5.00, 6.30), (1.67, 4.28, 5.53, 6.96), (1.06, 2.72, 3.51, 4.42)),
    "cocomo81": (
        (2.76, 7.07, 9.12, 11.49),
        (1.87, 4.78, 6.16, 7.77),
        (2.19, 5.61, 7.24, 9.12),
        (1.35, 3.47, 4.47, 5.63),
    ),
    "kemerer": (
        (2.79, 7.15, 9.23, 11.62),
        (1.97, 5.04, 6.51, 8.20),
        (2.49, 6.38, 8.23, 10.37),
        (1.61, 4.12, 5.31, 6.69),
    ),
}
_REPEATS = 5

_FOLDS = 3
_MEASURES = {"MRE": "mdmre", "MMRE": "mmre", "MBRE": "mbre", "PRED": "pred25"}
_NETWORK_NOTES = (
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


def replicate(study: Study) -> Replication:
    """Run the paper's COCOMO experiment, and then its network experiments."""
    tables = study.tables((*_TABLE_4, "china"))
    repeats = study.repeats or _REPEATS
    of_cocomo = {name: tables[name] for name in _TABLE_4 if name in tables}
    rows = _table_4(study, of_cocomo, repeats)
    exhibits, figures, claims = _network_experiments(study, tables, repeats)
    if rows:
        exhibits.insert(0, Exhibit("table-4", "Table 4: COCOMO, tuned", ("data", "method", "metric"), rows))
        claims = _cocomo_claims(rows) + claims
    for name in of_cocomo:
        mmre = [row.under(row.keys[1]) for row in rows if row.keys[0] == name and row.keys[2] == "MMRE"]
        figures[f"figure-{_FIGURES[name]}"] = bars(
            mmre, f"Figure {_FIGURES[name]}: {name}", "MMRE", printed_as="MMRE, on the paper's own scale"
        )
    notes = [
        "The paper averages over three folds, and does not say whether any is held out. As described: fitted and "
        f"scored on all rows. Leak-free: held out, in {_FOLDS} folds x {repeats} repeats.",
        "Table 4: the algorithms minimise the MMRE of COCOMO II over A and B. Basic COCOMO is as published, so it "
        "learns nothing. MRE belongs to one project, so its median stands here; PRED is the share within 25%.",
        *_NETWORK_NOTES,
    ]
    return Replication(_CITATION, _WHY, exhibits, figures, notes, claims)


def _cocomo_claims(rows: list[Row]) -> list[Claim]:
    """Judge the paper's claims on tuning COCOMO, by the leak-free MMRE over all tables."""
    mmre = {
        method: float(np.mean([row.leak_free for row in rows if row.keys[1:] == (method, "MMRE")]))
        for method in _METHODS
    }
    hybrid = mmre["HACO-BA"]
    basic = mmre["Basic COCOMO"]
    better, worse = sorted([mmre["BAT"], mmre["ACO"]])
    outcome = "ties"
    if metrics.beats(hybrid, better):
        outcome = "beats"
    elif metrics.beats(worse, hybrid):
        outcome = "loses to"
    return [
        Claim(
            "Tuned COCOMO II beats Basic COCOMO.",
            metrics.beats(hybrid, basic),
            f"Its mean MMRE over the tables is {hybrid:.3f}, against {basic:.3f}.",
        ),
        Claim(
            "HACO-BA tunes COCOMO better than BAT and ACO.",
            outcome == "beats",
            f"It {outcome} its parents on these tables: {hybrid:.3f}, against {mmre['BAT']:.3f} and {mmre['ACO']:.3f}.",
        ),
    ]


def _table_4(study: Study, tables: Mapping[str, Table], repeats: int) -> list[Row]:
    """Each method's errors on each table: as printed, on the fitted rows, and held out."""
    rated = {name: load(IN_COCOMO2_RATINGS.get(name, name)) for name in tables}
    jobs = {}
    printed = {}
    for name, table in tables.items():
        for (method, spec), figures in zip(_METHODS.items(), _TABLE_4[name], strict=True):
            edition = rated[name] if spec.startswith("cocomo2") else table
            jobs[name, method] = (spec, edition, repeats, study.seed)
            printed[name, method] = figures
    rows = []
    for cell, (fit, held_out) in study.map(_calibrate, jobs).items():
        for (label, key), figure in zip(_MEASURES.items(), printed[cell], strict=True):
            rows.append(Row((*cell, label), figure, fit[key], held_out[key]))
    return rows


def _calibrate(spec: str, table: Table, repeats: int, seed: int) -> tuple[dict[str, float], dict[str, float]]:
    """The metrics on the rows that were fitted, and on rows held out."""
    model = create(spec)
    y = table.y.to_numpy(np.float64)
    held_out = model.held_out(table.X, y, repeated_folds(len(y), _FOLDS, repeats, seed), seed)
    fit = model.train(table.X, y, seed).predict(table.X)
    return metrics.score(y, fit), metrics.score_repeats(y, held_out)


class _Finding(NamedTuple):
    scores: dict[str, float]  # with "seconds" and "accuracy"
    loss: Floats  # on the rows that were scored


class _Pair(NamedTuple):
    as_described: _Finding
    leak_free: _Finding


class _Case(NamedTuple):
    table: str
    method: str  # one of `_NETWORKS`, or "ours"
    epochs: int = _FULL


def _network_experiments(
    study: Study, tables: Mapping[str, Table], repeats: int
) -> tuple[list[Exhibit], dict[str, Draw], list[Claim]]:
    """The paper's Table 6, and its Figures 8 to 11."""
    timed = next(iter(tables))
    cases = [_Case(name, method) for name in reversed(list(tables)) for method in _ACCURACY]
    cases += [_Case(timed, method, epochs) for method in _TABLE_6 if method in _NETWORKS for epochs in _EPOCHS]
    specs = {case: f"{_NETWORKS[case.method]},epochs={case.epochs}" for case in cases}
    specs |= {_Case(name, "ours"): "dnn" for name in tables}
    jobs = {case: (spec, tables[case.table], repeats, study.seed) for case, spec in specs.items()}
    found = study.map(_examine, jobs)

    def pair(case: _Case, key: str) -> tuple[float, float]:
        """A score as described and leak-free, or NaN for a method that is not built."""
        if case not in found:
            return np.nan, np.nan
        return found[case].as_described.scores[key], found[case].leak_free.scores[key]

    times = []
    for method, printed_times in _TABLE_6.items():
        for epochs, printed in zip(_EPOCHS, printed_times, strict=True):
            times.append(Row((method, str(epochs)), printed, *pair(_Case(timed, method, epochs), "seconds")))

    accuracy = []
    for method, printed in _ACCURACY.items():
        on_each_table = [pair(_Case(name, method), "accuracy") for name in tables]
        accuracy.append(Row((method,), printed, *np.mean(on_each_table, axis=0)))
    guessed = [_guessing(table, repeats, study.seed) for table in tables.values()]
    accuracy.append(Row((_GUESS,), np.nan, *np.mean(guessed, axis=0)))

    errors = []
    for name, method in product(tables, _ACCURACY):
        for label, key in _MEASURES.items():
            ours = found[_Case(name, "ours")].leak_free.scores[key]
            errors.append(Row((name, method, label), np.nan, *pair(_Case(name, method), key), more=(ours,)))

    mmre = [row.under(*row.keys[:2]) for row in errors if row.keys[2] == "MMRE"]
    title = "Figure 11: NN and the proposed network"
    exhibits = [
        Exhibit("table-6", f"Table 6: execution time, on {timed}", ("method", "epochs"), times),
        Exhibit("figure-9", "Figure 9: accuracy, %", ("method",), accuracy),
        Exhibit("figure-11-mmre", f"{title}, MMRE", ("data", "method"), mmre, OURS),
        Exhibit("figure-11", title, ("data", "method", "metric"), errors, OURS, brief=False),
    ]
    figures: dict[str, Draw] = {
        "figure-8": bars(
            times,
            "Figure 8: execution time, by epochs",
            "seconds, here",
            printed_as="time, in the paper's unnamed unit",
        ),
        "figure-9": bars(
            accuracy, "Figure 9: accuracy", "1 - MAE / range of effort, %", printed_as="%, not defined in the paper"
        ),
        "figure-10": partial(_draw_losses, {name: found[_Case(name, _PROPOSED)] for name in tables}),
        "figure-11": bars(mmre, title, "MMRE", OURS),
    }
    return exhibits, figures, _network_claims({row.keys[0]: row.leak_free for row in accuracy})


def _network_claims(accuracy: Mapping[str, float]) -> list[Claim]:
    """Judge the paper's claims on its network, by each method's leak-free accuracy."""
    proposed = accuracy[_PROPOSED]
    plain = accuracy["NN"]
    guess = accuracy[_GUESS]
    outscored = sum(guess > network for network in (proposed, plain))
    beaten = ("neither network", "one of the networks", "both networks")[outscored]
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
    """In percent: 1 - MAE / the range of effort."""
    return float(100 * (1 - metrics.score_repeats(y, estimates)["mae"] / np.ptp(y)))


def _guessing(table: Table, repeats: int, seed: int) -> tuple[float, float]:
    """The accuracy of the median past effort: on the rows that gave it, and on the networks' held-out folds."""
    y = table.y.to_numpy(float)
    held_out = create("median").held_out(table.X, y, repeated_folds(len(y), _FOLDS, repeats, seed), seed)
    return _accuracy(y, np.full((1, len(y)), np.median(y))), _accuracy(y, held_out)


def _examine(spec: str, table: Table, repeats: int, seed: int) -> _Pair:
    """Train one network on all rows, and on held-out folds."""
    model = create(spec)
    y = table.y.to_numpy(float)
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
    folds = repeated_folds(len(y), _FOLDS, repeats, seed)
    return _Pair(as_described=examine(on_all_rows), leak_free=examine(folds))


def _draw_losses(found: Mapping[str, _Pair], axes: Axes) -> None:
    for colour, (name, (described, leak_free)) in enumerate(found.items()):
        axes.plot(described.loss, "-", color=f"C{colour}", label=f"{name}, as described")
        axes.plot(leak_free.loss, "--", color=f"C{colour}", label=f"{name}, leak-free")
    axes.set(yscale="log", xlabel="epoch", ylabel="mean squared error, scaled", title=f"Figure 10: {_PROPOSED}'s loss")
    axes.figure.legend(loc="outside right center")

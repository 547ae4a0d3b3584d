"""Priya Varshini, Anitha Kumari and Varadarajan: single learners, ensembles and four stacks on seven tables."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from pandas import DataFrame

from metaopt.core.arrays import Floats
from metaopt_problems.effort import metrics
from metaopt_problems.effort.models import learners
from metaopt_problems.effort.models.preprocessing import learn_encoding
from metaopt_problems.effort.models.stacking import first_level
from metaopt_problems.effort.papers.study import Claim, Exhibit, ModelJob, Replication, Row, Study, bars
from metaopt_problems.effort.tables import Table
from metaopt_problems.effort.validation.splits import Split, cross_predict, repeated_folds

_CITATION = (
    "Priya Varshini, Anitha Kumari and Varadarajan, Estimating Software Development Efforts Using a Random "
    "Forest-Based Stacked Ensemble Approach, 2021"
)
_WHY = (
    "The paper's selected inputs include durations and columns computed from the effort, which the leak-free column "
    "leaves out, and a stack's error falls toward the printed one when its combiner is validated on repeated rows."
)
_SELECTED = {  # Table 3, size first
    "albrecht": "AdjFP Output Inquiry RawFPcounts",
    "china": "AFP Output File Interface Added PDR_AFP NPDR_AFP NPDU_UFP N_effort",
    "desharnais": "PointsNonAjust Transactions PointsAdjust",
    "kemerer": "kloc months adjusted_fp raw_fp",
    "maxwell": "Size Syear Source Nlan T05 T09 T15 Duration Time",
    "kitchenham": "Adjusted.function.points Actual.duration First.estimate",
    "cocomo81": "kloc rely data time stor acap modp sced",
}

_TABLES = tuple(_SELECTED)

# What the paper prints in Tables 4 to 6, by our names for its models, in the order of `_TABLES`.
_PRINTED = {
    "mae": {
        "forest": (0.1940703, 0.03832486, 0.1161946, 0.2076936, 0.2330224, 0.1047124, 0.06047924),
        "svm": (0.27121, 0.04872961, 0.1052762, 0.219517, 0.311288, 0.1189372, 0.07500071),
        "tree": (0.2299442, 0.0222997, 0.1067227, 0.3709271, 0.2896955, 0.1174008, 0.08838886),
        "neural-net": (0.2208348, 0.01775594, 0.08394905, 0.2179616, 0.2245069, 0.03921013, 0.05387155),
        "ridge": (0.2495593, 0.01977087, 0.08810373, 0.1971335, 0.2162983, 0.04342892, 0.07912894),
        "lasso": (0.2672776, 0.01344521, 0.08731722, 0.183967, 0.2106617, 0.03876806, 0.08097285),
        "elastic-net": (0.2522743, 0.01406866, 0.08874032, 0.1890074, 0.211274, 0.03961122, 0.07980254),
        "deep-net": (0.2702398, 0.09730134, 0.1913845, 0.4011895, 0.2901784, 0.1400501, 0.2548906),
        "average": (0.2133583, 0.01996002, 0.09603559, 0.239746, 0.09006789, 0.01797183, 0.06160017),
        "weighted-average": (0.1658832, 0.05308728, 0.1378911, 0.1811016, 0.1211871, 0.02715146, 0.06493144),
        "bagging": (0.1784421, 0.01207605, 0.1195285, 0.2042914, 0.2356023, 0.009002502, 0.08604002),
        "boosting": (0.1237017, 0.01059957, 0.1072595, 0.2345743, 0.08203951, 0.009002502, 0.08095949),
        "stack-rf": (0.0288617, 0.004016189, 0.07027704, 0.07030604, 0.03566583, 0.005384577, 0.02278088),
    },
    "rmse": {
        "forest": (0.2273109, 0.0651549, 0.1744573, 0.2357751, 0.3098055, 0.1715596, 0.1402015),
        "svm": (0.291869, 0.109964, 0.1993475, 0.2635159, 0.4006657, 0.2379881, 0.1976564),
        "tree": (0.3140069, 0.05380968, 0.1724028, 0.3954624, 0.3897197, 0.2013018, 0.1869692),
        "neural-net": (0.2676081, 0.0439852, 0.1508566, 0.3219353, 0.2914014, 0.0739, 0.09447618),
        "ridge": (0.274339, 0.03703651, 0.1482106, 0.2810334, 0.2901234, 0.08774596, 0.1592412),
        "lasso": (0.2952834, 0.02381411, 0.1455049, 0.256731, 0.2859893, 0.07402251, 0.1766792),
        "elastic-net": (0.2771694, 0.02462756, 0.1463786, 0.26093, 0.2865395, 0.07542022, 0.1747383),
        "deep-net": (0.3222748, 0.1497018, 0.2396687, 0.4142278, 0.3571974, 0.2242306, 0.285657),
        "average": (0.2403676, 0.06114447, 0.1569477, 0.2719905, 0.1386882, 0.04447122, 0.1272475),
        "weighted-average": (0.2789538, 0.1214186, 0.2275768, 0.3253842, 0.2096006, 0.1059557, 0.1831177),
        "bagging": (0.2264107, 0.04121619, 0.1764452, 0.2399795, 0.3120326, 0.02091779, 0.176543),
        "boosting": (0.184356, 0.03618514, 0.162724, 0.2626449, 0.1215997, 0.02091779, 0.1693169),
        "stack-rf": (0.0370489, 0.01562433, 0.1072363, 0.1094053, 0.06379541, 0.0150594, 0.04415005),
    },
    "r2": {
        "forest": (0.4732279, 0.8028527, 0.38059, 0.6032962, 0.109088, 0.3928102, 0.6062928),
        "svm": (0.1315232, 0.4384377, 0.1912367, 0.5044536, -0.4901189, -0.1684357, 0.2174898),
        "tree": (0.0052189, 0.8655325, 0.3950932, -0.1160428, -0.4098123, 0.1640318, 0.2998227),
        "neural-net": (0.2699029, 0.9101517, 0.5368423, 0.2603814, 0.2117937, 0.8873365, 0.8212226),
        "ridge": (0.232714, 0.9362975, 0.5529472, 0.4363801, 0.2186921, 0.8411641, 0.4920992),
        "lasso": (0.1110852, 0.9736631, 0.5691211, 0.5296434, 0.2407999, 0.8869626, 0.3747712),
        "elastic-net": (0.2168, 0.9718331, 0.563931, 0.5141316, 0.2378761, 0.8826536, 0.3884329),
        "deep-net": (-0.05885081, -0.0407606, -0.169022, -0.2244724, -0.1843314, -0.037252, -0.6343981),
        "average": (0.4109746, 0.8263755, 0.498686, 0.4720681, 0.5942589, 0.9096699, 0.6756852),
        "weighted-average": (0.2066829, 0.3153521, -0.05403761, 0.2444497, 0.07326536, 0.4872298, 0.3283723),
        "bagging": (0.4773922, 0.9211081, 0.3663932, 0.5890217, 0.09623293, 0.9800149, 0.3757349),
        "boosting": (0.6855181, 0.9478667, 0.461106, 0.5907376, 0.6880857, 0.9800149, 0.425793),
        "stack-rf": (0.9357274, 0.9839643, 0.655617, 0.7520435, 0.8120214, 0.9246614, 0.866775),
    },
}

_STACKS = {"stack-glm": "glm", "stack-tree": "tree", "stack-svm": "svm", "stack-rf": "forest"}  # and their combiners
_MODELS = (*(model for model in _PRINTED["mae"] if model not in _STACKS), *_STACKS)
_PAPERS_TABLES = {"mae": 4, "rmse": 5, "r2": 6}
_FOLDS = 5
_LEAST_CORRELATION = 0.3
_INNER_FOLDS = 10
_COPIES = 3  # for the repeated rows
_MORE = ("repeated_rows",)

_Scores = Mapping[tuple[str, str], Mapping[str, float]]  # by table and model


def replicate(study: Study) -> Replication:
    """Validate every model with the paper's inputs and with leak-free ones, and the stacks on repeated rows too."""
    tables = study.tables(_TABLES)
    repeats = study.repeats or 1
    efforts = {name: table.y.to_numpy(float) for name, table in tables.items()}
    selected = {name: _selected(name, table) for name, table in tables.items()}
    splits = {name: repeated_folds(len(y), _FOLDS, repeats, study.seed) for name, y in efforts.items()}
    cells = [(name, model) for name in tables for model in _MODELS]
    jobs = {}
    for name, model in cells:
        spec = f"{model}:scaling=minmax"
        y = efforts[name]
        jobs[name, model, "as described"] = ModelJob(f"{spec},select=0", selected[name], y, splits[name])
        jobs[name, model, "leak-free"] = ModelJob(
            f"{spec},select={_LEAST_CORRELATION}", tables[name].X, y, splits[name]
        )
    found = study.held_out(jobs)
    described = {(name, model): _scaled(efforts[name], found[name, model, "as described"]) for name, model in cells}
    leak_free = {(name, model): _scaled(efforts[name], found[name, model, "leak-free"]) for name, model in cells}
    leaking = study.map(_on_repeated_rows, {name: (selected[name], efforts[name], study.seed) for name in tables})
    repeated = {(name, stack): leaking[name][stack] for name in tables for stack in _STACKS}
    rows = {key: {cell: _row(key, cell, described, leak_free, repeated) for cell in cells} for key in _PAPERS_TABLES}
    notes = [
        f"Errors are in units of each table's range of effort, held out in {_FOLDS} folds x {repeats}. The paper gives "
        "neither its splits nor its learners' settings.",
        "As described: the inputs of the paper's Table 3. Leak-free: those known at a project's start that have a "
        f"correlation of {_LEAST_CORRELATION} or more with effort in the training rows.",
        f"Repeated rows: the combiner alone is cross-validated, on {_COPIES} repeats of the first level's out-of-fold "
        "answers, so that each project is on both sides of the split.",
    ]
    exhibits = _exhibits(list(tables), rows)
    proposed, means, *_ = exhibits
    figures = {
        "stack-rf": bars(proposed.rows, proposed.title, "MAE / range", _MORE),
        "models": bars(means.rows, means.title, "MAE / range"),
    }
    for name in tables:
        number = 3 + _TABLES.index(name)
        stacks = [rows["mae"][name, stack].under(stack) for stack in _STACKS]
        figures[f"figure-{number}"] = bars(stacks, f"Figure {number}: the stacks on {name}", "MAE / range", _MORE)
    return Replication(_CITATION, _WHY, exhibits, figures, notes, _claims(means.rows))


def _claims(means: Sequence[Row]) -> list[Claim]:
    """Judge the paper's claims by `means`, which has each model's mean MAE over the tables."""
    proposed = next(row for row in means if row.keys == ("stack-rf",))
    rival = min((row for row in means if row is not proposed), key=lambda row: row.leak_free)
    return [
        Claim(
            "The stack under a random forest is the most accurate model.",
            metrics.beats(proposed.leak_free, rival.leak_free),
            f"Its mean MAE is {proposed.leak_free:.3f} of the range of effort, and the best other, {rival.keys[0]}, "
            f"has {rival.leak_free:.3f}.",
        ),
        Claim(
            f"That stack has a mean MAE of {proposed.printed:.3f}.",
            not metrics.beats(proposed.printed, proposed.leak_free),
            f"We measure {proposed.leak_free / proposed.printed:.1f} times that.",
        ),
    ]


def _selected(name: str, table: Table) -> DataFrame:
    return table.frame[[table.column(each) for each in _SELECTED[name].split()]].astype(float)


def _scaled(y: Floats, estimates: Floats) -> dict[str, float]:
    """The paper's metrics, with the errors in units of the range of effort."""
    scores = metrics.score_repeats(y, estimates)
    return {"mae": scores["mae"] / np.ptp(y), "rmse": scores["rmse"] / np.ptp(y), "r2": scores["r2"]}


def _on_repeated_rows(X: DataFrame, y: Floats, seed: int) -> dict[str, dict[str, float]]:
    """The scores of each stack when its combiner is validated on repeated rows.

    That validation leaks, and is here only to show what it does to the figures.
    """
    _, x, target = learn_encoding(X, y, "minmax")
    with learners.quietly():
        first = first_level(x, target, seed)
        seeds = [(seed + copy) % 2**32 for copy in range(_COPIES)]
        answers = np.vstack([learners.out_of_fold(first, x, target, each, _INNER_FOLDS) for each in seeds])
    targets = np.tile(target, _COPIES)
    splits = repeated_folds(len(answers), _INNER_FOLDS, 1, seed)

    def scores(combiner: str) -> dict[str, float]:
        learner = learners.make(combiner, targets, seed)

        def estimate(_: int, split: Split) -> Floats:
            return learner.fit(answers[split.train], targets[split.train]).predict(answers[split.test])

        estimates = cross_predict(splits, len(targets), estimate)
        return _scaled(targets + 1, estimates + 1)  # the metrics want positive efforts

    return {stack: scores(combiner) for stack, combiner in _STACKS.items()}


def _row(key: str, cell: tuple[str, str], described: _Scores, leak_free: _Scores, repeated: _Scores) -> Row:
    name, model = cell
    printed = _PRINTED[key][model][_TABLES.index(name)] if model in _PRINTED[key] else math.nan
    more = repeated[cell][key] if cell in repeated else math.nan
    return Row(cell, printed, described[cell][key], leak_free[cell][key], (more,))


def _exhibits(names: list[str], rows: Mapping[str, Mapping[tuple[str, str], Row]]) -> list[Exhibit]:
    """The proposed stack's MAE, each model's mean MAE, and then the paper's Tables 4 to 6."""
    mae = rows["mae"]
    proposed = [mae[name, "stack-rf"].under(name) for name in names]
    means = [Row((model,), *np.mean([mae[name, model].figures[:3] for name in names], axis=0)) for model in _MODELS]
    exhibits = [
        Exhibit("stack-rf", "MAE of the proposed stack", ("data",), proposed, _MORE),
        Exhibit("models", "MAE of each model, as the mean over the tables", ("model",), means),
    ]
    for key, number in _PAPERS_TABLES.items():
        title = f"Table {number}: {metrics.SHORT_LABELS[key]}"
        exhibits.append(Exhibit(f"table-{number}", title, ("data", "model"), [*rows[key].values()], _MORE, brief=False))
    return exhibits

"""Shukla and Kumar: three tuned learners and their stacks, on bands of productivity in the user's ISBSG export."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from metaopt.analysis.statistics import signed_rank
from metaopt.core.arrays import Floats, Ints
from metaopt.errors import InputError
from metaopt_problems.effort import metrics
from metaopt_problems.effort.models.inputs import as_inputs
from metaopt_problems.effort.papers.study import OURS, Claim, Exhibit, ModelJob, Replication, Row, Study, bars
from metaopt_problems.effort.tables import names, read_frame
from metaopt_problems.effort.tables.reading.sources import Source, name_of
from metaopt_problems.effort.validation.splits import repeated_folds

_EFFORT = "Normalised Work Effort Level 1"
_PRODUCTIVITY = "Normalised Level 1 PDR (ufp)"
_DURATION = "Project Elapsed Time"

_SIZES = ("Functional Size", "Adjusted Function Points")
_NUMBERS = (*_SIZES, _DURATION)
# The paper has ten inputs and names two of them. The others are our guess.
_INPUTS = (
    *_NUMBERS,
    "Industry Sector",
    "Application Group",
    "Development Platform",
    "Language Type",
    "Primary Programming Language",
    "1st Data Base System",
    "Used Methodology",
)
_RULES = {  # each column's text, in lower case, must start like this
    "Data Quality Rating": ("data quality A or B", r"[ab]$"),
    "Development Type": ("new development", r"new"),
    "Count Approach": ("sized by IFPUG", r"ifpug"),
}
_MOST_MISSING = 0.6
_BAND_ENDS = (10.0, 20.0)  # hours a function point

_CITATION = "Shukla and Kumar, A Stacking Ensemble-based Approach for Software Effort Estimation, 2021"
_WHY = (
    "The printed figures come from another export, and the bands D1 to D3 are cut on effort / size, which is unknown "
    "for a new project, so the leak-free column learns from all bands together and only scores them apart."
)

# What the paper prints in Tables 1 to 4: MAE, MBRE, MIBRE, RMSE and SA in percent.
_PRINTED = {
    "D1": {
        "isbsg-svm": (911.2565, 0.975362, 0.375842, 1619.643, 81.04),
        "isbsg-mlp": (989.9004, 1.237125, 0.354877, 1685.743, 79.41),
        "isbsg-glm": (993.4792, 0.891887, 0.734239, 1700.488, 79.33),
        "isbsg-stack-glm": (1672.262, 0.051911, 1.715548, 2674.172, 65.21),
        "isbsg-stack-svm": (898.9615, 1.025823, 0.383532, 1596.473, 81.30),
        "isbsg-stack-mlp": (1007.73, 1.072949, 0.341323, 1762.341, 79.03),
    },
    "D2": {
        "isbsg-svm": (959.028, 0.196013, 0.15525, 1454.975, 81.83),
        "isbsg-mlp": (1148.351, 0.295753, 0.203993, 1652.75, 78.24),
        "isbsg-glm": (938.0946, 0.317627, 0.197054, 1288.577, 82.22),
        "isbsg-stack-glm": (875.8321, 0.193439, 0.152351, 1282.26, 83.40),
        "isbsg-stack-svm": (1030.827, 0.212693, 0.166407, 1566.16, 80.46),
        "isbsg-stack-mlp": (1167.427, 0.248622, 0.181989, 1814.745, 77.88),
    },
    "D3": {
        "isbsg-svm": (3408.197, 0.424001, 0.241235, 7789.522, 70.31),
        "isbsg-mlp": (3887.964, 0.505984, 0.284849, 7153.903, 66.13),
        "isbsg-glm": (3793.644, 0.484938, 0.281544, 7049.025, 66.95),
        "isbsg-stack-glm": (3851.727, 0.521349, 0.286092, 7199.061, 66.45),
        "isbsg-stack-svm": (3390.099, 0.414885, 0.236534, 7786.483, 70.47),
        "isbsg-stack-mlp": (3415.554, 0.42173, 0.243809, 7714.72, 70.25),
    },
    "D4": {
        "isbsg-svm": (4240.309, 2.882393, 0.543553, 7526.181, 38.93),
        "isbsg-mlp": (3614.042, 1.921557, 0.492598, 5390.022, 47.95),
        "isbsg-glm": (3205.317, 1.997729, 0.471746, 4756.324, 53.84),
        "isbsg-stack-glm": (3273.134, 0.329232, 1.00303, 5253.333, 52.86),
        "isbsg-stack-svm": (4278.489, 2.952899, 0.547017, 7575.351, 38.38),
        "isbsg-stack-mlp": (2965.281, 1.551779, 0.431978, 4804.453, 57.29),
    },
}

# Its Tables 5 to 7: Wilcoxon's p between a stack and another model, on D1 to D4. All others are printed as 0.000.
_PRINTED_P = {
    ("isbsg-stack-svm", "isbsg-svm"): (0.0, 0.061, 0.0, 0.0),
    ("isbsg-stack-svm", "isbsg-mlp"): (0.974, 0.0, 0.0, 0.0),
    ("isbsg-stack-svm", "isbsg-glm"): (0.708, 0.989, 0.0, 0.0),
    ("isbsg-stack-svm", "isbsg-stack-mlp"): (0.0, 0.009, 0.0, 0.0),
    ("isbsg-stack-mlp", "isbsg-mlp"): (0.0031, 0.0, 0.0, 0.0),
    ("isbsg-stack-mlp", "isbsg-stack-svm"): (0.0, 0.0, 0.0, 0.487),
    ("isbsg-stack-glm", "isbsg-svm"): (0.0, 0.019, 0.0, 0.0),
    ("isbsg-stack-glm", "isbsg-glm"): (0.0, 0.090, 0.0, 0.0),
    ("isbsg-stack-glm", "isbsg-stack-svm"): (0.0, 0.009, 0.0, 0.0),
    ("isbsg-stack-glm", "isbsg-stack-mlp"): (0.0, 0.0, 0.0, 0.487),
}

_MODELS = tuple(_PRINTED["D4"])
_MEASURES = {"MAE": ("mae", 1), "MBRE": ("mbre", 1), "MIBRE": ("mibre", 1), "RMSE": ("rmse", 1), "SA %": ("sa", 100)}
_TESTED = {"isbsg-stack-svm": 5, "isbsg-stack-mlp": 6, "isbsg-stack-glm": 7}  # the paper's table of each
_FOLDS = 5
_FEWEST = 5
_PAPERS_PROJECTS = 428

_Estimates = Mapping[str, tuple[Floats, Floats, Floats]]  # by model: as described, leak-free, and with our defaults


@dataclass(frozen=True)
class Selection:
    """The projects that the paper's filter leaves (its section 3.1)."""

    X: pd.DataFrame
    y: Floats
    productivity: Floats
    steps: dict[str, int]  # how many projects are left after each rule
    notes: list[str]

    @property
    def bands(self) -> dict[str, Ints]:
        """The rows of D1 to D3, from the fewest hours a function point to the most, and of D4, which is all."""
        band = np.searchsorted(_BAND_ENDS, self.productivity)
        rows = {f"D{k + 1}": np.flatnonzero(band == k) for k in range(3)}
        rows["D4"] = np.arange(len(self.y))
        return rows


def select_projects(source: Source, **reading: str | None) -> Selection:
    """Apply the paper's filter to a file or a DataFrame with ISBSG's column names."""
    export = read_frame(source, **reading)
    notes = list(export.attrs["notes"])
    frame = _known_columns(export, name_of(source))
    inputs = [name for name in _INPUTS if name in frame and frame[name].isna().mean() <= _MOST_MISSING]
    if not inputs or inputs[0] not in _SIZES:
        raise InputError(f"{name_of(source)} has no {' or '.join(_SIZES)} for most of its projects")
    if unused := [name for name in _INPUTS if name not in inputs]:
        notes.append(f"Not inputs, being absent or over {_MOST_MISSING:.0%} empty: {', '.join(unused)}.")
    if _PRODUCTIVITY not in frame:
        frame[_PRODUCTIVITY] = frame[_EFFORT] / frame[inputs[0]]
        notes.append(f"There is no {_PRODUCTIVITY}, so productivity is effort / {inputs[0]}.")

    rules = {words: _starts(frame[name], pattern) for name, (words, pattern) in _RULES.items()}
    rules["with the development team's effort"] = frame[_EFFORT] > 0
    rules["with a productivity"] = frame[_PRODUCTIVITY] > 0
    rules["with every input"] = frame[inputs].notna().all(axis=1) & (frame[inputs[0]] > 0)
    kept = np.ones(len(frame), bool)
    steps = {"in the export": len(frame)}
    for words, passed in rules.items():
        kept &= passed.to_numpy(bool)
        steps[words] = int(kept.sum())
        if not steps[words]:
            raise InputError(f"no project of {name_of(source)} is left after the paper's rule '{words}'")
    frame = frame[kept].reset_index(drop=True)
    return Selection(as_inputs(frame[inputs]), frame[_EFFORT].to_numpy(), frame[_PRODUCTIVITY].to_numpy(), steps, notes)


def _known_columns(export: pd.DataFrame, title: str) -> pd.DataFrame:
    """The columns that the paper uses, under ISBSG's own spellings."""
    present = {_key(name): name for name in export.columns}
    wanted = (*_RULES, _EFFORT, _PRODUCTIVITY, *_INPUTS)
    frame = pd.DataFrame({name: export[present[_key(name)]] for name in wanted if _key(name) in present})
    if absent := [name for name in (*_RULES, _EFFORT) if name not in frame]:
        raise InputError(f"{title} is no ISBSG export: it lacks {', '.join(absent)}")
    for name in frame.columns.intersection([_EFFORT, _PRODUCTIVITY, *_NUMBERS]):
        numbers = pd.to_numeric(frame[name], errors="coerce").astype(float)
        if not pd.api.types.is_numeric_dtype(frame[name]) and frame[name].notna().any():
            odd = frame[name][~np.isfinite(numbers)].dropna().head(1).tolist()
            example = f", not {odd[0]!r}" if odd else ""
            raise InputError(f"{title}: {name} must hold numbers{example}")
        frame[name] = numbers
    return frame


def _key(name: str) -> str:
    return names.key(name).replace("normalized", "normalised")


def _starts(column: pd.Series, pattern: str) -> pd.Series:
    return column.astype(str).str.lower().str.match(pattern, na=False)


def replicate(study: Study) -> Replication:
    """Filter the user's export as the paper does, and validate the six models on each band."""
    if len(study.data) != 1:
        raise InputError(
            "ISBSG sells its data, so this paper needs your own export: --data FILE. Its six models also run on any "
            "table, as in: metaopt compare --data nasa93 --model isbsg-svm isbsg-stack-svm"
        )
    chosen = select_projects(study.data[0], **study.reading)
    if len(chosen.y) < _FEWEST:
        raise InputError(f"the paper's filter leaves {len(chosen.y)} projects, and its validation needs {_FEWEST}")
    bands = {band: rows for band, rows in chosen.bands.items() if len(rows) >= _FEWEST}
    estimates = _estimate(study, chosen, list(bands))
    scores = {band: _score(band, chosen.y[rows], estimates[band]) for band, rows in bands.items()}
    errors = [row.under(band, row.keys[0]) for band in bands for row in scores[band] if row.keys[1] == "MAE"]

    exhibits = [_filter(chosen), Exhibit("mae", "MAE in hours, as in Table 8", ("band", "model"), errors, OURS)]
    for band, rows in scores.items():
        title = f"Table {band[1]}: errors on {band}"
        exhibits.append(Exhibit(f"table-{band[1]}", title, ("model", "metric"), rows, OURS, brief=False))
    for stack, number in _TESTED.items():
        tests = [row for band in bands for row in _test(stack, band, chosen.y[bands[band]], estimates[band])]
        title = f"Table {number}: Wilcoxon's p against {stack}"
        exhibits.append(Exhibit(f"table-{number}", title, ("band", "model"), tests, OURS, brief=False))
    figures = {}
    for band in bands:
        on_band = [row.under(row.keys[1]) for row in errors if row.keys[0] == band]
        figures[f"mae-{band.lower()}"] = bars(on_band, f"MAE on {band}", "hours", OURS)
    notes = [
        f"Held out in {_FOLDS} folds x {study.repeats or 1}, with scaling=minmax. The paper gives no number of folds, "
        f"scaling or grids, and names two of its ten inputs. Used here: {', '.join(chosen.X.columns)}.",
        f"Leak-free also leaves out {_DURATION}. Our defaults: leak-free, on logs.",
        "D1 is up to 10 hours a function point, D2 up to 20, D3 above that, and D4 all three.",
        *(f"{band} has fewer than {_FEWEST} projects, and is left out." for band in chosen.bands if band not in bands),
        *chosen.notes,
    ]
    return Replication(_CITATION, _WHY, exhibits, figures, notes, [_claim(errors)])


def _claim(errors: list[Row]) -> Claim:
    """Judge the paper's claim on stacks by the leak-free MAE on D4, which is all bands together."""
    mae = {row.keys[1]: row.leak_free for row in errors if row.keys[0] == "D4"}
    stack = min(_TESTED, key=mae.__getitem__)
    single = min((model for model in mae if model not in _TESTED), key=mae.__getitem__)
    return Claim(
        "A stack is more accurate than the single learners.",
        metrics.beats(mae[stack], mae[single]),
        f"The best of each kind have an MAE of {mae[stack]:,.0f} hours ({stack}) and {mae[single]:,.0f} ({single}).",
    )


def _estimate(study: Study, chosen: Selection, bands: list[str]) -> dict[str, _Estimates]:
    """Every model's held-out estimates, by band."""
    rows = chosen.bands
    known = chosen.X.drop(columns=_DURATION, errors="ignore")
    settings = {"leak-free": ("minmax", known, chosen.y), "ours": ("log", known, chosen.y)}
    for band in reversed(bands):  # the longest jobs first
        settings[band] = ("minmax", chosen.X.iloc[rows[band]], chosen.y[rows[band]])
    jobs = {}
    for name, (scaling, X, y) in settings.items():
        splits = repeated_folds(len(y), _FOLDS, study.repeats or 1, study.seed)
        for model in _MODELS:
            jobs[name, model] = ModelJob(f"{model}:scaling={scaling}", X, y, splits)
    found = study.held_out(jobs)

    def on_band(band: str, model: str) -> tuple[Floats, Floats, Floats]:
        return found[band, model], found["leak-free", model][:, rows[band]], found["ours", model][:, rows[band]]

    return {band: {model: on_band(band, model) for model in _MODELS} for band in bands}


def _score(band: str, y: Floats, estimates: _Estimates) -> list[Row]:
    rows = []
    for model, columns in estimates.items():
        scores = [metrics.score_repeats(y, each) for each in columns]
        for (label, (key, factor)), printed in zip(_MEASURES.items(), _PRINTED[band][model], strict=True):
            described, leak_free, ours = (factor * each[key] for each in scores)
            rows.append(Row((model, label), printed, described, leak_free, (ours,)))
    return rows


def _test(stack: str, band: str, y: Floats, estimates: _Estimates) -> list[Row]:
    """Wilcoxon's test of a stack against each other model, on absolute errors averaged over the repeats."""
    errors = {model: np.abs(np.array(columns) - y).mean(axis=1) for model, columns in estimates.items()}
    rows = []
    for other in _MODELS:
        if other == stack:
            continue
        described, leak_free, ours = signed_rank(errors[stack], errors[other])[0]
        printed = _PRINTED_P.get((stack, other), (0.0,) * 4)[list(_PRINTED).index(band)]
        rows.append(Row((band, other), printed, described, leak_free, (ours,)))
    return rows


def _filter(chosen: Selection) -> Exhibit:
    """How many projects each rule of the filter leaves, and how many each band has."""
    counts = chosen.steps | {band: len(rows) for band, rows in chosen.bands.items()}
    rows = [Row((step,), _PAPERS_PROJECTS if step == "D4" else math.nan, left, left) for step, left in counts.items()]
    return Exhibit("filter", "Projects left by the paper's filter", ("projects",), rows)

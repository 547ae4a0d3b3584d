import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint, milp

import metaopt
from metaopt.errors import InputError
from metaopt_problems.functions.combinatorial import Flowshop, Knapsack, Tsp
from metaopt_problems.functions.tsplib import read_tsplib

# TSPLIB's burma14 (Zaw Win), whose shortest tour is published as 3323.
LATITUDES = [16.47, 16.47, 20.09, 22.39, 25.23, 22.00, 20.47, 17.20, 16.30, 14.05, 16.53, 21.52, 19.41, 20.09]
LONGITUDES = [96.10, 94.44, 92.54, 93.37, 97.24, 96.05, 97.02, 96.29, 97.38, 98.12, 97.38, 95.59, 97.13, 94.55]
BURMA = "NAME: burma14\nTYPE: TSP\nCOMMENT: 14 Städte\nDIMENSION: 14\nEDGE_WEIGHT_TYPE: GEO\nNODE_COORD_SECTION\n"
BURMA += "".join(f" {k + 1} {a} {b}\n" for k, (a, b) in enumerate(zip(LATITUDES, LONGITUDES, strict=True))) + "EOF\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tsplib") / "cities.tsp"

    def read(text):
        path.write_text(text)
        return read_tsplib(path)[0]

    return read


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-16", "\r\n"), ("cp1252", "\r")])
def test_burma14_has_its_published_optimum(tmp_path, encoding, newline):
    (tmp_path / "burma14.tsp").write_text(BURMA, encoding, newline=newline)
    problem = metaopt.problem("tsp", file=tmp_path / "burma14.tsp")
    assert metaopt.minimize(problem, max_evals=2000, seed=1).fun == 3323


@pytest.mark.parametrize(
    ("metric", "distance"), [("EUC_2D", 50), ("CEIL_2D", 51), ("MAN_2D", 70), ("MAX_2D", 40), ("ATT", 16)]
)
def test_distances_are_rounded_by_the_formats_rules(read, metric, distance):
    assert read(f"DIMENSION : 2\nEDGE_WEIGHT_TYPE : {metric}\nNODE_COORD_SECTION\n1 0 0\n2 3.02e1 40")[0, 1] == distance


@pytest.mark.parametrize(
    ("form", "cells"),
    [
        ("FULL_MATRIX", "0 1 2 3 1 0 4 5 2 4 0 6 3 5 6 0"),
        ("UPPER_ROW", "1 2 3\n4 5\n6"),
        ("LOWER_ROW", "1 2 4 3 5 6"),
        ("UPPER_COL", "1 2 4 3 5 6"),
        ("LOWER_DIAG_ROW", "0 1 0 2 4 0 3 5 6 0"),
        ("UPPER_DIAG_ROW", "0 1 2 3 0 4 5 0 6 0"),
    ],
)
def test_each_form_of_a_matrix_gives_the_same_distances(read, form, cells):
    text = f"DIMENSION: 4\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: {form}\nEDGE_WEIGHT_SECTION\n{cells}\nEOF"
    assert read(text).tolist() == [[0, 1, 2, 3], [1, 0, 4, 5], [2, 4, 0, 6], [3, 5, 6, 0]]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("DIMENSION: 14", "DIMENSION: 15", "must hold 45"),
        ("DIMENSION: 14", "DIMENSION: 85900", "limit of 5,000"),
        ("TYPE: TSP", "TYPE: CVRP", "unknown TYPE"),
        ("GEO", "XRAY1", "unknown EDGE_WEIGHT_TYPE"),
        ("16.47", "16,47", "16,47"),
        ("16.47", "nan", "finite"),
        (" 2 ", " 1 ", "same number"),
        ("EOF", "FIXED_EDGES_SECTION\n1 2\n-1", "fixed edges"),
        (BURMA, "x,y\n1,2\n", "no DIMENSION"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read, old, new, words):
    with pytest.raises(InputError, match=words):
        read(BURMA.replace(old, new))


@given(st.integers(0, len(BURMA)), st.integers(0, 40))
def test_a_file_with_a_piece_missing_is_read_or_refused_plainly(read, start, length):
    try:
        assert np.isfinite(read(BURMA[:start] + BURMA[start + length :])).all()
    except InputError as error:
        assert "cities.tsp" in str(error)


def test_a_tour_is_as_long_as_its_legs():
    order, places = np.random.default_rng(0).permutation(30), Tsp(dim=30).cities()[1]
    legs = np.linalg.norm(places[order] - places[np.roll(order, 1)], axis=1)
    assert Tsp(dim=30).build()(order) == pytest.approx(legs.sum())


def test_the_first_flow_shop_is_taillards_with_its_published_optimum():
    assert Flowshop().times()[0, :6].tolist() == [54, 83, 15, 71, 77, 36]
    assert min(metaopt.minimize("flowshop", algo="sa", max_evals=100_000, seed=seed).fun for seed in range(3)) == 1278


@pytest.mark.parametrize("correlated", [False, True])
def test_a_knapsacks_optimum_is_that_of_integer_programming(correlated):
    recipe = Knapsack(dim=40, correlated=correlated)
    values, weights, limit = recipe.items()
    exact = milp(-values, constraints=LinearConstraint(weights, ub=limit), integrality=1, bounds=(0, 1))
    problem = recipe.build()
    assert problem.optimum == round(-exact.fun)
    assert problem.outputs(exact.x.round()[None]).tolist() == [[problem.optimum, weights @ exact.x.round() - limit]]

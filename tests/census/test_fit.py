"""The fit against a general QP solver, and the rounding against brute force."""

from itertools import product

import numpy as np
import osqp
import pytest
from scipy import sparse

from dpcore import census
from dpcore.census import splitting
from dpcore.census.family import Family, Margin
from dpcore.census.fit import fit
from dpcore.census.levels import arrange
from dpcore.census.programme import Programme
from dpcore.census.rounding import round_family
from dpcore.privacy import Source

ROWS, COLUMNS = np.divmod(np.arange(6), 3)


def problem(seed, children, bounds, detailed=True, most=30):
    """A parent and the margins of its children, whose cells are a 2 × 3 table."""
    rng = np.random.default_rng(seed)
    true = rng.integers(0, most, (children, 6)) * (rng.random((children, 6)) < 0.6)
    true[:, 0] += 1
    true[:, 5] = 0

    def noisy(groups, spread):
        table = true @ np.eye(groups.max() + 1, dtype=int)[groups]
        spread = spread * rng.uniform(0.7, 1.4, (children, 1))
        return table, (groups, table + spread * rng.normal(size=table.shape), spread**-2)

    margins = [Margin(*noisy(np.arange(6), 20)[1]) if detailed else Margin(np.arange(6))]
    margins.append(Margin(*noisy(COLUMNS, 4)[1]))
    rows, measured = noisy(ROWS, 8)
    units = (np.ceil(rows / 2), np.where(rows > 0, np.inf, 0)) if "units" in bounds else ()
    margins.append(Margin(*measured, *units))
    if "totals" in bounds:
        totals = true.sum(axis=1, keepdims=True)
        margins.append(Margin(np.zeros(6, int), low=totals, high=totals))
    return true.sum(axis=0), margins, slice(0, children)


def by_osqp(parent, margins, areas):
    """The textbook form, straight from the margins: one variable for each cell of each child."""
    n = areas.stop
    p, q = np.zeros((6 * n, 6 * n)), np.zeros(6 * n)
    rows, lows, highs = [np.eye(6 * n)], [np.zeros(6 * n)], [np.full(6 * n, np.inf)]
    if parent is not None:
        rows, lows, highs = [*rows, np.tile(np.eye(6), n)], [*lows, parent], [*highs, parent]
    for margin in margins:
        sums = np.kron(np.eye(n), np.eye(margin.groups.max() + 1)[margin.groups].T)
        if margin.values is not None:
            weighted = sums.T * np.broadcast_to(margin.weights, margin.values.shape).ravel()
            p, q = p + weighted @ sums, q - weighted @ margin.values.ravel()
        if margin.low is not None:
            rows, lows = [*rows, sums], [*lows, margin.low.ravel()]
            highs = [*highs, margin.high.ravel()]
    solver, limits = osqp.OSQP(), (np.concatenate(lows), np.concatenate(highs))
    options = {"eps_abs": 1e-8, "eps_rel": 1e-8, "max_iter": 100_000, "verbose": False}
    solver.setup(sparse.csc_matrix(p), q, sparse.csc_matrix(np.vstack(rows)), *limits, **options)
    return solver.solve(raise_error=True).x.reshape(n, 6)


def assert_optimal(problems):
    families = [Family.of(*each) for each in problems]
    for each, family, x in zip(problems, families, fit(families), strict=True):
        best = by_osqp(*each)[:, family.cells]
        assert family.objective(x) == pytest.approx(family.objective(best), rel=1e-3)
        assert x.min() >= 0
        assert family.parent is None or np.allclose(x.sum(axis=0), family.parent)


@pytest.mark.parametrize("detailed", [True, False])
@pytest.mark.parametrize("bounds", ["", "totals", "units", "totals units"])
def test_a_batch_of_fits_matches_a_general_solver(bounds, detailed):
    assert_optimal([problem(n, n, bounds, detailed) for n in (2, 3, 5, 9, 20)])


def test_the_roots_fit_matches_a_general_solver():
    assert_optimal([(None, *problem(seed, 1, "totals")[1:]) for seed in range(4)])


def test_a_family_that_splitting_leaves_unfinished_is_still_solved(monkeypatch):
    monkeypatch.setattr(splitting, "MAX_STEPS", splitting.CHECK_EVERY)
    assert_optimal([problem(n, 8, "totals units", n % 2) for n in range(4)])


def test_a_fit_that_no_solver_finishes_says_so(monkeypatch):
    monkeypatch.setattr(splitting, "MAX_STEPS", 0)
    monkeypatch.setattr(Programme, "solve", lambda _: None)
    family = Family.of(*problem(0, 8, "totals units"))
    with pytest.warns(RuntimeWarning, match="did not converge"):
        [x] = fit([family])
    assert family.allows(round_family(family, x))


@pytest.mark.parametrize("policy", ["bureau-1940", "tuned-1940"])
def test_states_of_millions_are_fitted_to_the_optimum(nation, policy):
    root, states, *_ = arrange(census.measure(nation, policy, 1, Source(0)))
    [family] = states.families(root.share(None)).values()
    programme = Programme.of(family)
    z = programme.solve()
    assert family.objective(fit([family])[0]) == pytest.approx(z @ programme.p @ z / 2, rel=1e-3)


@pytest.mark.parametrize("bounds", ["", "totals", "units", "totals units"])
@pytest.mark.parametrize("seed", range(6))
def test_rounding_is_the_nearest_that_a_brute_force_finds(seed, bounds):
    family = Family.of(*problem(seed, 3, bounds, most=6))
    [x] = fit([family])
    floor, choices = np.floor(x), np.array(list(product([0, 1], repeat=3)))
    missing = family.parent - floor.sum(axis=0)
    columns = [choices[choices.sum(axis=1) == each] for each in missing]
    tables = (floor + np.column_stack(ups) for ups in product(*columns))
    nearest = min(np.abs(table - x).sum() for table in tables if family.allows(table))
    whole = round_family(family, x)
    assert family.allows(whole)
    assert np.abs(whole - x).sum() == pytest.approx(nearest, abs=1e-6)


def test_balanced_rounding_keeps_totals_nearer():
    family = Family.of(*problem(0, 400, ""))
    [x] = fit([family])
    nearest, balanced = (round_family(family, x, choice) for choice in (False, True))
    assert family.allows(balanced) and np.abs(balanced - x).max() < 1
    assert (
        np.abs((balanced - x).sum(axis=1)).mean() < 0.8 * np.abs((nearest - x).sum(axis=1)).mean()
    )

"""Private releases of population grids, and the error of their partial sums."""

from dpcore.mesh.accuracy import (
    describe,
    laplace_error,
    mirror,
    rectangle_errors,
    square_errors,
    trials,
)
from dpcore.mesh.measurements import Measurements
from dpcore.mesh.methods import METHODS, Release, estimate, measure, release
from dpcore.mesh.plan import Plan, plan
from dpcore.mesh.synthetic import synthetic_grid, synthetic_metropolis
from dpcore.mesh.unbiased import Interval, Unbiased

__all__ = [
    "METHODS",
    "Interval",
    "Measurements",
    "Plan",
    "Release",
    "Unbiased",
    "describe",
    "estimate",
    "laplace_error",
    "measure",
    "mirror",
    "plan",
    "rectangle_errors",
    "release",
    "square_errors",
    "synthetic_grid",
    "synthetic_metropolis",
    "trials",
]

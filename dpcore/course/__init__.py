"""What the lessons import: their synthetic data, and `check`, which marks an exercise."""

from dpcore.course.data import synthetic_countryside, synthetic_town, tiny_country
from dpcore.course.exercises import check

__all__ = ["check", "synthetic_countryside", "synthetic_town", "tiny_country"]

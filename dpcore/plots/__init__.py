"""Figures: one module per study, and one shared style."""

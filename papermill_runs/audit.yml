# The quick, seeded audit. The notebook fails if a receipt is refuted or a planted fault is missed.
version: 1
seed: 2023
notebook: notebooks/audit/audit.ipynb

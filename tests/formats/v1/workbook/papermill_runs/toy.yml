version: 1
study: toy
seed: 3
steps:
  - notebook: draw.ipynb
    parameters: {size: 5}
    axes:
      epsilon: [1e-1]

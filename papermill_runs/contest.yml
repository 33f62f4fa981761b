version: 1
study: contest
seed: 2016
datasets: [synthetic-shop, online-retail]
steps:
  - notebook: notebooks/contest/game.ipynb
  - notebook: notebooks/contest/attacks.ipynb
  - notebook: notebooks/contest/clusters.ipynb
    parameters: {seeds: 20}
  - notebook: notebooks/contest/frontier.ipynb
  - notebook: notebooks/contest/settings.ipynb
    datasets: [synthetic-shop]

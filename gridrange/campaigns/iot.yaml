description: The reference dataset, with the whole catalogue. Its test split has a grid of its own.
runs:
  - {split: train, scenarios: all, grids: [neighbourhood, microgrid], first_seed: 1000}
  - split: train
    scenarios: [mitm, dos, replay]
    grids: [neighbourhood, microgrid]
    repeats: 2
    size: 20
    first_seed: 1500
  - split: train
    scenarios: benign
    grids: [neighbourhood, microgrid]
    repeats: 4
    duration: 3600
    first_seed: 1800

  - {split: validation, scenarios: all, grids: neighbourhood, size: 24, first_seed: 2000}
  - {split: validation, scenarios: benign, grids: [neighbourhood, microgrid], duration: 3600, first_seed: 2800}

  - {split: test, scenarios: all, grids: substation, first_seed: 3000}
  - {split: test, scenarios: [mitm, dos, replay], grids: substation, repeats: 2, first_seed: 3500}
  - {split: test, scenarios: benign, grids: substation, duration: 23400, first_seed: 3800}

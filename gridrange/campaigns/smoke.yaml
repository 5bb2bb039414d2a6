description: A few short runs, to try the whole pipeline. It is too small to train a good detector.
runs:
  - {split: train, scenarios: [mitm, dos, replay], grids: neighbourhood, first_seed: 100, duration: 90}
  - {split: validation, scenarios: [mitm, dos, replay], grids: microgrid, first_seed: 200, duration: 90}
  - {split: test, scenarios: [mitm, dos, replay], grids: substation, first_seed: 300, duration: 90}

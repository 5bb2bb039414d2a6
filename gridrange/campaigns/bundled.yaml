description: What the bundled model is trained on. It is about a third of the work of `iot`.
runs:
  - {split: train, scenarios: all, grids: neighbourhood, first_seed: 1000}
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

  - split: validation
    scenarios: [mitm, dos, replay, injection-command, probe-ports, r2l]
    grids: microgrid
    duration: 120
    first_seed: 2500
  - {split: validation, scenarios: benign, grids: [neighbourhood, microgrid], duration: 3600, first_seed: 2800}

  - {split: test, scenarios: [mitm, dos, replay], grids: substation, first_seed: 3500}

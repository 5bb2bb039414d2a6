description: More of what `iot` has few of, forged commands and benign look-alikes, and a second test split.
runs:
  - {split: train, scenarios: injection-command, grids: [neighbourhood, microgrid], repeats: 14, size: 20, first_seed: 4000}
  - {split: train, scenarios: [busy-day, blackout], grids: [neighbourhood, microgrid], repeats: 3, first_seed: 4100}
  - {split: train, scenarios: rare/look-alikes.yaml, grids: [neighbourhood, microgrid], repeats: 4, first_seed: 4200}
  - {split: train, scenarios: rare/look-alikes.yaml, grids: [neighbourhood, microgrid], repeats: 2, size: 45, first_seed: 4300}

  - {split: validation, scenarios: injection-command, grids: [neighbourhood, microgrid], repeats: 4, size: 24, first_seed: 5000}
  - {split: validation, scenarios: busy-day, grids: [neighbourhood, microgrid], repeats: 2, size: 40, first_seed: 5100}
  - {split: validation, scenarios: rare/look-alikes.yaml, grids: [neighbourhood, microgrid], repeats: 2, size: 36, first_seed: 5200}

  - {split: test, scenarios: all, grids: substation, first_seed: 6000}
  - {split: test, scenarios: [mitm, dos, replay], grids: substation, repeats: 2, first_seed: 6500}

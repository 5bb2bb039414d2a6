description: The smallest dataset with an attack in every split, for an emulated processor.
runs:
  - {split: train, scenarios: mitm, size: 16, duration: 30, first_seed: 1}
  - {split: validation, scenarios: mitm, size: 16, duration: 30, first_seed: 2}
  - {split: test, scenarios: mitm, size: 16, duration: 30, first_seed: 3}

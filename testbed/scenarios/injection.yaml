description: A compromised meter reports a voltage that the residual test catches.
attacks:
  - kind: false-data
    start: [40, 80]
    duration: [40, 70]
    scale: [1.06, 1.12]

description: Compromised meters report false loads that pass the residual test.
attacks:
  - kind: stealthy-false-data
    start: [40, 80]
    duration: [60, 90]
    shift: [0.3, 0.6]

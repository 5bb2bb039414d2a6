description: Old meter reports, at the meter's own pace.
attacks:
  - kind: replay-readings
    attacker: meter
    start: [40, 80]
    duration: [60, 90]
    rate: [0.15, 0.25]

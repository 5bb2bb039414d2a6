description: A meter's recorded reports are published again.
attacks:
  - kind: replay-readings
    attacker: [laptop, workstation, meter]
    start: [40, 80]
    duration: [30, 60]
    rate: [0.7, 3]

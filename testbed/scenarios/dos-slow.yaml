description: Idle connections use up a sensor's few slots.
attacks:
  - kind: exhaust-connections
    attacker: [laptop, workstation, meter]
    victim: reconnecting
    start: [40, 80]
    duration: [50, 80]
    rate: [0.8, 2]

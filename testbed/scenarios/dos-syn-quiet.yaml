description: Just enough connection requests to keep a backlog full.
attacks:
  - kind: syn-flood
    attacker: [laptop, meter]
    victim: reconnecting
    start: [40, 80]
    duration: [50, 80]
    rate: [12, 25]

description: A device's traffic is diverted, and most of it discarded.
attacks:
  - kind: obstruct
    attacker: [laptop, workstation, meter]
    victim: [sensor, breaker]
    start: [40, 80]
    duration: [30, 50]
    drop: [0.6, 1]

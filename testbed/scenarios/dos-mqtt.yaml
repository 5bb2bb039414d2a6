description: Junk at the broker buries the meters' reports.
attacks:
  - kind: mqtt-flood
    attacker: [laptop, workstation]
    start: [40, 80]
    duration: [25, 35]
    rate: [500, 800]

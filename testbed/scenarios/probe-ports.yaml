description: A SYN scan of a few devices' ports.
attacks:
  - kind: port-scan
    attacker: [laptop, workstation, meter]
    start: [40, 80]
    duration: [10, 30]
    rate: [20, 80]

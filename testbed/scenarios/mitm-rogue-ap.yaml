description: A station is lured onto an evil twin of its access point.
attacks:
  - kind: rogue-access-point
    attacker: workstation
    start: [40, 80]
    duration: [40, 60]

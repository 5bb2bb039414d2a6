description: A device takes a meter's identity at the broker.
attacks:
  - kind: impersonate
    attacker: [laptop, meter]
    start: [40, 80]
    duration: [40, 70]
    rate: [0.5, 1]

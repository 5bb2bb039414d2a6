description: A port scan at about one packet a second.
attacks:
  - kind: port-scan
    attacker: [laptop, meter]
    start: [40, 80]
    duration: [70, 90]
    rate: [0.5, 1.5]

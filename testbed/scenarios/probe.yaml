description: An ARP sweep of the grid's addresses.
attacks:
  - kind: host-scan
    attacker: [laptop, workstation, meter]
    start: [40, 80]
    duration: [8, 20]
    rate: [10, 40]

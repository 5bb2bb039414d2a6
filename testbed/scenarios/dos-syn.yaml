description: A SYN flood keeps out the poller of a sensor.
attacks:
  - kind: syn-flood
    attacker: [laptop, workstation]
    victim: reconnecting
    start: [40, 80]
    duration: [25, 40]
    rate: [150, 500]

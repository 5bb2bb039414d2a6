description: A small voltage error from the middle, with rare forged ARP replies.
attacks:
  - kind: tamper
    attacker: [laptop, meter]
    victim: [sensor, inverter]
    start: [40, 80]
    duration: [70, 90]
    scale: [1.02, 1.04]
    poison_interval: [10, 20]

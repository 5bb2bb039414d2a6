description: ARP poisoning, with a sensor's voltage readings altered in flight.
attacks:
  - kind: tamper
    attacker: [laptop, workstation, meter]
    victim: sensor
    start: [45, 80]
    duration: [40, 60]
    scale: [0.88, 0.94]
    poison_interval: [1, 2.5]

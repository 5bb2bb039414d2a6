description: An eavesdropper relays a device's traffic and changes nothing.
attacks:
  - kind: relay
    attacker: [laptop, workstation, meter]
    start: [40, 80]
    duration: [40, 70]
    poison_interval: [1, 2.5]

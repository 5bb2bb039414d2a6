description: A jammer beside a sensor drowns its channel.
attacks:
  - kind: jam
    attacker: [laptop, workstation]
    victim: [sensor, meter]
    start: [40, 80]
    duration: [25, 45]
    distance_m: [10, 40]

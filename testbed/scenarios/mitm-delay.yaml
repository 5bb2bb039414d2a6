description: A sensor's polls are held back until they time out.
attacks:
  - kind: obstruct
    attacker: [laptop, workstation, meter]
    victim: modbus
    start: [40, 80]
    duration: [30, 50]
    drop: 0
    delay: [0.6, 1.2]

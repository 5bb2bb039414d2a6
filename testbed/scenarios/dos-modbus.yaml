description: Modbus reads keep a device too busy to answer its master.
attacks:
  - kind: modbus-flood
    attacker: [laptop, workstation]
    victim: [sensor, breaker]
    start: [40, 80]
    duration: [20, 35]
    rate: [500, 800]

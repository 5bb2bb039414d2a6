description: A Modbus device's tables are read address by address.
attacks:
  - kind: register-scan
    attacker: [laptop, workstation, meter]
    start: [40, 80]
    duration: [15, 40]
    rate: [4, 20]

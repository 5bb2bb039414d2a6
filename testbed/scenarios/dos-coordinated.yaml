description: Several compromised meters flood one sensor together.
attacks:
  - kind: udp-flood
    attacker: meter
    victim: polled-sensor
    start: [40, 80]
    duration: [25, 40]
    attackers: 6
    rate: [110, 170]
    size: [900, 1300]

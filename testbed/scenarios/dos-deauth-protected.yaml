description: The same deauthentications fail against protected management frames.
protect_management_frames: true
attacks:
  - kind: deauthenticate
    attacker: laptop
    victim: [sensor, breaker, inverter]
    start: [40, 80]
    duration: [25, 45]
    rate: [8, 30]
    futile: true

description: Forged deauthentications keep a station off the air.
attacks:
  - kind: deauthenticate
    attacker: laptop
    victim: [sensor, breaker, inverter]
    start: [40, 80]
    duration: [25, 45]
    rate: [8, 30]

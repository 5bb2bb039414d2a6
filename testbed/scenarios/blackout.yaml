description: An intruder scans, logs in, listens, opens a breaker and keeps it from being closed.
duration: 300
attacks:
  - {kind: host-scan, attacker: laptop-1, start: [20, 30], duration: 8, rate: [8, 15]}
  - {kind: port-scan, attacker: laptop-1, victim: breaker-1, victims: 1, start: [45, 55], duration: 12, rate: [5, 20]}
  - {kind: guess-password, attacker: laptop-1, victim: breaker-1, start: [75, 85], duration: 25, rate: [2, 4]}
  - {kind: relay, attacker: laptop-1, victim: breaker-1, start: [120, 130], duration: [30, 40]}
  - {kind: unauthorised-command, attacker: laptop-1, victim: breaker-1, start: [200, 220], duration: 6}
  - kind: obstruct
    attacker: laptop-1
    victim: breaker-1
    start: 200
    when: {device: breaker-1, quantity: voltage_pu, below: 0.5}
    duration: 100
    drop: 1

description: Two meters drift upwards, by an attack that is not built in.
size: 16
duration: 100
attacks:
  - kind: slow-drift.py
    victims: 2
    start: 30
    duration: 50
    pu_per_minute: [0.05, 0.1]

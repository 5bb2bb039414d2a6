description: Password guessing at a person's pace.
attacks:
  - kind: guess-password
    attacker: [laptop, meter]
    start: [40, 80]
    duration: [80, 90]
    rate: [0.3, 0.6]

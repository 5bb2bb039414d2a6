description: Passwords are guessed at three devices' maintenance pages.
attacks:
  - kind: guess-password
    attacker: [laptop, workstation, meter]
    start: [40, 80]
    duration: [40, 60]
    victims: 3
    rate: [3, 6]

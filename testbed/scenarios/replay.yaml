description: An operator's order to open a breaker is recorded, and played back later.
events:
  - kind: switching
    device: breaker-1
    start: [15, 30]
    duration: [8, 12]
attacks:
  - kind: replay-command
    attacker: workstation
    victim: breaker-1
    start: [70, 100]
    duration: [25, 40]
    frame_rate: [1, 5]
    command_interval: [6, 15]

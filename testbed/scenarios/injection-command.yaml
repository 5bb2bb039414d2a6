description: A controller is operated by a host that is not its master.
attacks:
  - kind: unauthorised-command
    attacker: [laptop, workstation, meter]
    victim: [breaker, tap-changer]
    start: [40, 80]
    duration: [20, 40]
    rate: [0.1, 0.4]

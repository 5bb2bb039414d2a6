description: A barn's meter shuts the turbine down, and would hide it if the farm were exporting.
grid: farm.py
duration: 60
events_per_hour: 0
attacks:
  - kind: unauthorised-command
    attacker: meter
    victim: turbine-1
    start: [15, 20]
    duration: 10
  - kind: tamper
    attacker: laptop
    victim: turbine-1
    start: 35
    when: {device: breaker-1, quantity: power_kw, below: -30}
    duration: 20
    quantity: power_kw
    scale: 0.5

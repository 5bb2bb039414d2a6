description: Single forged commands from every kind of host, some during other planned work.
duration: 900
events:
  - {kind: inventory, start: 195, duration: 15}
  - {kind: login, start: 395, duration: 15}
  - {kind: firmware, start: 595, duration: 10}
attacks:
  - {kind: unauthorised-command, attacker: laptop, victim: breaker, start: [90, 110], duration: 1}
  - {kind: unauthorised-command, attacker: workstation, victim: tap-changer, start: [198, 204], duration: 1}
  - {kind: unauthorised-command, attacker: sensor, victim: breaker, start: [290, 310], duration: 1}
  - {kind: unauthorised-command, attacker: workstation, victim: breaker, start: [398, 404], duration: 1}
  - {kind: unauthorised-command, attacker: laptop, victim: tap-changer, start: [490, 510], duration: 1}
  - {kind: unauthorised-command, attacker: workstation, victim: breaker, start: [597, 602], duration: 1}
  - {kind: unauthorised-command, attacker: sensor, victim: tap-changer, start: [690, 710], duration: 1}
  - {kind: unauthorised-command, attacker: workstation, victim: breaker, start: [790, 810], duration: 1}

description: Every kind of benign event within five minutes, and no attack.
duration: 300
events_per_hour: 0
events:
  - {kind: firmware, start: [10, 270]}
  - {kind: inventory, start: [10, 270]}
  - {kind: login, start: [10, 270]}
  - {kind: roam, start: [10, 190]}
  - {kind: fade, start: [10, 260]}
  - {kind: interference, start: [10, 230]}
  - {kind: reboot, start: [10, 40]}
  - {kind: replacement, start: [60, 80]}
  - {kind: switching, start: [115, 125]}
  - {kind: line-fault, start: [170, 180]}
  - {kind: reconnect-storm, start: [210, 220], device: broker}
  - {kind: reconnect-storm, start: [245, 260], device: meter}

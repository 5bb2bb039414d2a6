description: Many logins and restarts of the broker, which look like guessed passwords and scans.
duration: 400
events:
  - {kind: reconnect-storm, device: broker, start: [40, 110]}
  - {kind: reconnect-storm, device: broker, start: [160, 230]}
  - {kind: reconnect-storm, device: broker, start: [280, 350]}
  - {kind: login, start: [10, 380]}
  - {kind: login, start: [10, 380]}
  - {kind: login, start: [10, 380]}
  - {kind: login, start: [10, 380]}
  - {kind: login, start: [10, 380]}
  - {kind: login, start: [10, 380]}
  - {kind: login, start: [10, 380]}
  - {kind: login, start: [10, 380]}
  - {kind: login, start: [10, 380]}
  - {kind: login, start: [10, 380]}
  - {kind: login, start: [10, 380]}
  - {kind: login, start: [10, 380]}
  - {kind: login, start: [10, 380]}
  - {kind: login, start: [10, 380]}
  - {kind: login, start: [10, 380]}
  - {kind: login, start: [10, 380]}
  - {kind: login, start: [10, 380]}
  - {kind: login, start: [10, 380]}
  - {kind: login, start: [10, 380]}
  - {kind: login, start: [10, 380]}
  - {kind: login, start: [10, 380]}
  - {kind: login, start: [10, 380]}
  - {kind: login, start: [10, 380]}
  - {kind: login, start: [10, 380]}

description: A compromised meter reports only part of its load.
attacks:
  - kind: under-report
    start: [40, 80]
    duration: [60, 90]
    share: [0.3, 0.7]

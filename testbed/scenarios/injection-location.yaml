description: A compromised meter claims to be at another bus.
attacks:
  - kind: false-location
    start: [40, 80]
    duration: [40, 70]

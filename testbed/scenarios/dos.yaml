description: A UDP flood fills a sensor's radio link and starves its polling.
attacks:
  - kind: udp-flood
    attacker: [laptop, workstation]
    victim: polled-sensor
    start: [45, 90]
    duration: [25, 40]
    rate: [800, 1200]
    size: [700, 1300]

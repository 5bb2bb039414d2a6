# The wiring of a real site: a transformer and a street, both on one RTU. See docs/wiring.md.
master: 192.0.2.1
points: bay-points.csv
instruments:
  - {ip: 192.0.2.10, protocol: modbus, period_s: 2}
feeder:
  buses_kv: {source: 11, busbar: 0.4, street: 0.4}
  elements:
    busbar: {kind: transformer, name: busbar, upstream: source, bus: busbar, rated_kw: 250}
    street: {kind: line, name: street, upstream: busbar, bus: street, r_ohm: 0.03, x_ohm: 0.01, rated_kw: 120}
    homes: {kind: home, name: homes, bus: street, rated_kw: 90, rated_kvar: 27}

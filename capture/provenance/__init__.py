"""Per-packet labels, from where each packet came from.

An attack's sockets carry a kernel mark that never reaches the wire. A tap on the attacker's own
interface records what leaves with that mark, and each record is then matched to the sensor's next
sighting of the same frame. Victims' answers follow from those.
"""

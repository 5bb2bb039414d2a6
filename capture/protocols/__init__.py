"""The grid's protocols. Each is one compiled module that turns bytes into messages and readings.

`message.py` has the contract, and `registry.py` the list. A module sees whole messages in order,
and knows nothing of packets, flows or features.
"""

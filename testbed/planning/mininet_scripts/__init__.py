"""Make a grid of an ordinary Mininet-WiFi script.

`recorder` runs the script against `stand_ins`, in a process of its own, and writes down what it
asks for. `conversion` makes a grid of that, and names whatever it cannot honour.
"""

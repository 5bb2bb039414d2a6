"""The compiled half of the flow engine: frames in, finished rows out.

This code never allocates. Python makes every table once, at a fixed size, so memory is bounded and
the rows cannot depend on how the input was cut into chunks. `capture.flows` drives them.
"""

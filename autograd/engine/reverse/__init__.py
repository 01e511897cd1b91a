"""Reverse mode: the tape, its nodes, and the backward pass.

Five modules are the whole reference engine. Read them in this order:

    variables       the vertices of the backward graph
    tape            runs each op, and records it in the graph
    nodes           turn the gradient of an op's result into gradients of its operands
    accumulation    adds up the gradients that reach one value
    backward        runs the nodes, from the newest to the oldest

The others add one feature each: `callbacks`, `hooks` and `recompute`.
"""

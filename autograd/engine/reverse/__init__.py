"""Reverse mode: the tape, its nodes, and the backward pass."""

"""Turns a program into fused loops, and chooses the executor that runs them."""

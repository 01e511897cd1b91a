"""Turns one run of a function into a program."""

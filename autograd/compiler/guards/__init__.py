"""Finds what a function depends on besides its arrays, and checks that at each call."""

"""Follows the Python source of a transformed function. `following` has the overview."""

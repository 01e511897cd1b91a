"""Turns a loop of the user's into a routine, from its source. `entry` has the overview."""

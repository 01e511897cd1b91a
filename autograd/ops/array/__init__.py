"""Ops that read, write or view parts of an array."""

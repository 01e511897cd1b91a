"""Loops of array code whose length varies, as one op; see Note [Scans]."""

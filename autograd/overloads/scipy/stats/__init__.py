"""The few places where following `scipy.stats` stops, or would give a poor derivative."""

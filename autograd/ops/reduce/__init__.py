"""Ops along axes: reductions, scans, norms and sorting."""

"""Rules for the compiled routines of `scipy.interpolate`."""

"""Rules for the compiled routines of `scipy.fft`, `scipy.signal` and `scipy.ndimage`."""

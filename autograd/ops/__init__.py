"""One record per op, a file per family. Internal."""

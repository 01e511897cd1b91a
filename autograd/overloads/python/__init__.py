"""What compiled functions mean in followed code: the contents of `source.routes`."""

"""The functional interface. Internal: import its functions from `autograd`."""

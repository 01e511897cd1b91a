"""The traces that differentiate and batch, and the backward pass. Internal."""

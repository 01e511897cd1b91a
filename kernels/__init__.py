"""Hardware: the array backends and the executors. Internal, and knows nothing of gradients."""

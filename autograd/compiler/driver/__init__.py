"""The policy of `jit`: when to look a program up, when to trace, and when to run eagerly."""

"""Products, solvers and decompositions of stacks of matrices."""

"""Sparse matrices with tracked entries, and their solvers.

Note [Sparse matrices]
----------------------
A sparse matrix stays SciPy's own object. Its indices are constants, and its `data` is a Tensor or a
plain array that holds tracked values. SciPy's Python is followed, down to compiled routines that
fill the arrays which they are given. Most of those only move entries. So each is run on *labels*,
which number the entries from 1, and its output says where each tracked value goes:

    data              [a, b, c]
    labels            [1, 2, 3]  --- csr_tocsc --->  [1, 3, 2]
    the new data                                     data[[0, 2, 1]]

SciPy drops an entry that is 0. A tracked one has a derivative all the same, so it stays stored.
Only a constant zero gets the label 0. See `zeros` for what follows from that.

    entries                    labels, and the reading and writing of a routine's arrays
    product_op, solve_op       the two ops
    matmul                     the operator `@` with a Tensor
    moves, arithmetic          the compiled routines of the formats that keep arrays
    items                      the LIL and DOK formats, which keep Python's numbers
    zeros                      the places where SciPy's Python drops zeros
    operators                  matrices and LinearOperators as the solvers see them
    direct, iterative          linear systems
    spectral                   `eigsh` and `expm_multiply`
"""

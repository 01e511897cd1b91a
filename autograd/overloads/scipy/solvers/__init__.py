"""The derivatives of roots, optima, integrals and ODEs.

Note [Solvers]
--------------
SciPy solves the problem on plain values, and nothing is recorded. Its answer `x` satisfies some
equation `F(x, p) = 0`, in which `p` stands for all the tracked values that the user's function can
reach. Let `J` be the Jacobian by `x` at the answer, as a constant. One step of the chord method,

    x - solve(J, F(x, p) - the plain value of F(x, p))

has the value `x`, and by the implicit function theorem it has the first derivative of the answer.
Each further step makes one more order right. So the user's function is called once for each running
derivative, with its own closure, and the traces see only ordinary ops and a linear solve. Both
modes and all orders follow from that, and the backward pass runs none of the user's code.

    closures      swaps the tracked values that a function can reach for plain ones
    holders       reads and replaces the contents of the objects on the way
    stores        what the function has left in attributes and arrays
    calls         one call of a solver, and the loop that serves `vmap`
    implicit      the chord method, its linear solves, and derivatives that do not exist
    equations     roots, and the check that SciPy has found one
    optima        the equation is the KKT system of the active constraints
    boundaries    the equation is that of `solve_bvp` on one mesh
    mapping       calls a function of one point on many at once
    quadrature    an integral needs no equation, only a rule that is good for its derivative too
    odes          the equation is in `collocation`; large explicit systems go to `replaying`
    jumps         finds discontinuities that move, whose share of a derivative is missing
"""

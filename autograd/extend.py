"""HIPS autograd's way to define a primitive and its derivatives: `defvjp` and `defjvp`."""

from autograd.hips.extend import (
    def_linear,
    defjvp,
    defjvp_argnum,
    defjvp_argnums,
    defvjp,
    defvjp_argnum,
    defvjp_argnums,
    notrace_primitive,
    primitive,
    unbroadcast,
    unbroadcast_f,
    vspace,
)

__all__ = [
    "def_linear",
    "defjvp",
    "defjvp_argnum",
    "defjvp_argnums",
    "defvjp",
    "defvjp_argnum",
    "defvjp_argnums",
    "notrace_primitive",
    "primitive",
    "unbroadcast",
    "unbroadcast_f",
    "vspace",
]

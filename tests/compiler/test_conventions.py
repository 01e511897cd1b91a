"""Rules that hold for all of the compiler's source."""

import ast
import inspect
from pathlib import Path

import pytest

import autograd as ag
from autograd import compiler, nn, optim, testing
from autograd.compiler.guards import purity
from autograd.kernels import backend, plan

NODES = [
    (path.name, node)
    for path in sorted(Path(compiler.__file__).parent.rglob("*.py"))
    for node in ast.walk(ast.parse(path.read_text()))
]


def test_nothing_is_decided_by_the_name_of_an_op():
    def is_op_name(node):
        return ast.unparse(node).endswith("op.name")

    found = [
        f"{name}:{node.lineno}"
        for name, node in NODES
        if (isinstance(node, ast.Compare) and any(map(is_op_name, [node.left, *node.comparators])))
        or (isinstance(node, ast.Subscript) and is_op_name(node.slice))
        or (isinstance(node, ast.Attribute) and is_op_name(node.value))
    ]
    assert found == []


def test_every_function_from_a_program_to_a_program_is_declared_as_a_pass():
    def is_program(annotation):
        return annotation is not None and ast.unparse(annotation) == "Program"

    declared = {
        node.name: "compiler_pass" in map(ast.unparse, node.decorator_list)
        for name, node in NODES
        if name != "rewriting.py" and isinstance(node, ast.FunctionDef)
        if is_program(node.returns) and [is_program(x.annotation) for x in node.args.args] == [True]
    }
    assert "simplify" in declared
    assert [name for name, is_declared in declared.items() if not is_declared] == []


# `purity` goes by the names of modules, so moving code can change what `jit` guards.


@pytest.mark.parametrize("x", [ag.Tensor, ag.grad, ag.numpy.sum, backend.copy, plan.Buffer])
def test_the_library_is_trusted(x):
    assert purity.is_trusted(x)


@pytest.mark.parametrize("x", [nn.Module, nn.Linear, optim.SGD])
def test_layers_and_optimisers_are_guarded_like_a_users_code(x):
    assert not purity.is_trusted(x)


@pytest.mark.parametrize("x", [ag.grad, ag.value_and_grad, ag.vjp, ag.jacrev, testing.check_grads])
def test_reverse_mode_may_run_hooks(x):
    assert purity.runs_hooks(inspect.unwrap(x))


@pytest.mark.parametrize(
    "x", [ag.jit, ag.vmap, ag.jvp, ag.primitive, ag.hook_backward, ag.recompute, ag.stop_gradient]
)
def test_the_other_transforms_run_no_hooks(x):
    assert not purity.runs_hooks(inspect.unwrap(x))

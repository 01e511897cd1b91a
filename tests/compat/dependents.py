"""Runs ceviche, legume and pymoo, which use HIPS's internals, and holds them to HIPS's results.

Run by an interpreter whose `autograd` is HIPS's, `--record` writes those to `dependents.json`.
Other arguments name the cases to run.
"""

import json
import sys
from pathlib import Path

import ceviche
import legume
import numpy as np
from pymoo.core.problem import ElementwiseProblem
from pymoo.gradient import automatic, toolbox
from pymoo.problems import get_problem

import autograd
import autograd.numpy as anp

RECORDED = Path(__file__).with_suffix(".json")


def intensity(solver):
    """The field at two probes of a small cavity, as a function of three permittivities."""
    source, masks = np.zeros((16, 16)), np.zeros((3, 16, 16))
    source[5, 8] = 1
    masks[0, 7:9, 6:10] = masks[1, 9:11, 6:8] = masks[2, 9:11, 8:10] = 1
    simulation = solver(2 * np.pi * 200e12, 5e-8, np.ones((16, 16)), [3, 3])

    def at_probes(p):
        simulation.eps_r = 1 + anp.tensordot(p, masks, 1)
        return anp.abs(simulation.solve(source)[2][11, 7:9]) ** 2

    return at_probes


def ceviche_fdfd():
    p = np.array([1.0, 2.0, 3.0])
    return [
        ceviche.jacobian(intensity(solver), mode=mode)(p)
        for solver in (ceviche.fdfd_ez, ceviche.fdfd_hz)
        for mode in ("reverse", "forward")
    ]


def ceviche_fdtd():
    source = np.zeros((8, 8, 1))
    source[4, 4] = 1

    def energy(p):
        simulation = ceviche.fdtd(np.ones((8, 8, 1)) + p * source, 5e-8, [2, 2, 0])
        for step in range(10):
            fields = simulation.forward(Jz=source * np.sin(step))
        return anp.sum(fields["Ez"] ** 2)

    modes = ("reverse", "forward")
    return [ceviche.jacobian(energy, mode=mode)(np.array([2.0])) for mode in modes]


def legume_plane_waves():
    def frequency(p):
        layer = legume.ShapesLayer(legume.Lattice("square"), eps_b=p[0])
        layer.add_shape(legume.Circle(eps=1.0, r=p[1]))
        expansion = legume.PlaneWaveExp(layer, gmax=2)
        expansion.run(kpoints=np.array([[1.0], [0.5]]), pol="te")
        return expansion.freqs[0, 1]

    legume.set_backend("autograd")
    return autograd.value_and_grad(frequency)(np.array([9.0, 0.3]))


def legume_guided_modes():
    def frequency(p):
        crystal = legume.PhotCryst(legume.Lattice("square"))
        crystal.add_layer(d=p[0], eps_b=p[1])
        crystal.add_shape(legume.Circle(eps=1.0, r=p[2], x_cent=0.1))
        expansion = legume.GuidedModeExp(crystal, gmax=1.5)
        options = {"gmode_inds": [0, 1], "numeig": 3, "compute_im": False, "verbose": False}
        expansion.run(np.array([[1.0], [0.5]]), **options)
        return expansion.freqs[0, 1]

    legume.set_backend("autograd")
    return autograd.value_and_grad(frequency)(np.array([0.5, 12.0, 0.3]))


def pymoo_vectorised():
    found = []
    for name, options in (("zdt1", {"n_var": 4}), ("dtlz2", {"n_var": 4}), ("bnh", {})):
        problem = automatic.AutomaticDifferentiation(get_problem(name, **options))
        x = np.linspace(0.1, 0.9, 2 * problem.n_var).reshape(2, -1)
        wanted = ["F", "dF", "G", "dG"] if problem.n_ieq_constr else ["F", "dF"]
        found += problem.evaluate(x, return_values_of=wanted)
    return found


class Bowl(ElementwiseProblem):
    def _evaluate(self, x, out):
        out["F"] = toolbox.sum(toolbox.sin(x) * x[0])


def pymoo_elementwise():
    problem = automatic.ElementwiseAutomaticDifferentiation(Bowl(n_var=3))
    return problem.evaluate(np.arange(6.0).reshape(2, 3), return_values_of=["F", "dF"])


CASES = [ceviche_fdfd, ceviche_fdtd, legume_plane_waves, legume_guided_modes]
CASES += [pymoo_vectorised, pymoo_elementwise]


def main(arguments):
    record = "--record" in arguments
    if hasattr(autograd, "Tensor") == record:
        sys.exit(f"the autograd in {autograd.__path__[0]} is the wrong one for this")
    if record:
        found = {case.__name__: [np.asarray(x).tolist() for x in case()] for case in CASES}
        lines = [f" {json.dumps(name)}: {json.dumps(values)}" for name, values in found.items()]
        RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
        return
    recorded = json.loads(RECORDED.read_text())
    for case in CASES:
        if not arguments or case.__name__ in arguments:
            for ours, theirs in zip(case(), recorded[case.__name__], strict=True):
                scale = np.max(np.abs(theirs))
                np.testing.assert_allclose(ours, theirs, 1e-7, 1e-9 * scale, strict=True)
            print(f"{case.__name__}: the same as with HIPS")


if __name__ == "__main__":
    main(sys.argv[1:])

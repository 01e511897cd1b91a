import numpy as np
import pytest

from autograd.kernels import cpu, plan

SOURCE = """
typedef long long i8;
int halve(char **p, const i8 *numbers, i8 part, i8 parts) {
    for (i8 k = numbers[0] * part / parts; k < numbers[0] * (part + 1) / parts; k++) {
        if (((i8 *)p[0])[k] % 2) return 1;
        ((i8 *)p[1])[k] = ((i8 *)p[0])[k] / 2;
    }
    return 0;
}
"""


@pytest.mark.parametrize("parts", [1, 3])
def test_a_subroutine_runs_in_parts_and_can_raise(parts, native):
    x, y, z = (plan.allocate(np.dtype("i8"), (7,)) for _ in range(3))
    x.buffer.is_scratch = z.buffer.is_scratch = False
    steps = [
        plan.Subroutine(plan.Symbol(SOURCE, "halve"), pair, [7], parts, error)
        for pair, error in [((x, y), ValueError), ((y, z), ArithmeticError)]
    ]
    quartered = cpu.native.Native(plan.Plan([x], steps, [z]))
    np.testing.assert_array_equal(quartered([4 * np.arange(7)]), [np.arange(7)])
    with pytest.raises(ArithmeticError):
        quartered([np.array([0, 0, 0, 0, 0, 0, 2])])

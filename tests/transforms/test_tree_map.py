import numpy as np
import pytest

import autograd as ag


def test_it_matches_leaves_by_key_and_keeps_the_first_structure():
    found = ag.tree_map(max, {"a": [1, 5], "b": None, "c": 0}, {"c": 2, "b": None, "a": (3, 4)})
    assert found == {"a": [3, 5], "b": None, "c": 2}
    with pytest.raises(ValueError, match=r"tree 2\['a'\] is a list of 1"):
        ag.tree_map(max, {"a": [1, 5]}, {"a": [3]})


def test_its_function_is_followed_and_guarded():
    options = {"scale": 2.0}

    def total(tree):
        return sum(ag.tree_map(lambda x: np.asarray(x) * options["scale"], tree))

    gradient = ag.jit(ag.grad(total))
    assert gradient([1.0, 1.0]) == [2, 2]
    options["scale"] = 3.0
    assert gradient([1.0, 1.0]) == [3, 3] and gradient.cache_info().eager == 0

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from autograd.engine.mutation.keys import joined_key

X = np.arange(60).reshape(5, 4, 3)


def keys(shape):
    drawn = arrays.basic_indices(shape, min_dims=1, allow_ellipsis=False)
    return drawn.map(lambda key: key if isinstance(key, tuple) else (key,))


@settings(max_examples=200)
@given(st.data())
def test_a_joined_key_selects_what_the_two_do_in_turn(data):
    outer = data.draw(keys(X.shape))
    inner = data.draw(keys(X[outer].shape))
    np.testing.assert_array_equal(
        X[joined_key(X.shape, outer, inner)], X[outer][inner], strict=True
    )


def test_keys_that_do_not_fit_are_left_for_numpy_to_refuse():
    assert joined_key(X.shape, (slice(2),), (2,)) is None
    assert joined_key(X.shape, (0,), (0, 0, 0)) is None

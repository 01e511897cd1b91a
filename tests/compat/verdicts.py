"""Judges the value and the gradient of one function against its plain calls."""

import enum
import warnings

import numpy as np

import autograd as ag

STEPS = (1e-5, 1e-6, 1e-4, 1e-7, 1e-3)


class Verdict(enum.StrEnum):
    RIGHT = "right"
    COMPILED = "compiled"  # It raises, because it ends in compiled code that has no rule.
    LOUD = "loud"  # It raises or rightly warns, although it stays in Python.
    ROUGH = "rough"  # Finite differences find no derivative at this point.
    # The function treats this very point as a special case, as in `if alpha == 0.5`. The gradient
    # is that of the branch taken, which is not the function's. Nearby, it is right or raises.
    SPECIAL_POINT = "special-point"
    NAN = "nan"  # The gradient is NaN, also at a point nearby.
    WRONG = "wrong"  # The value or the gradient is wrong, and nothing says so.
    FALSE_WARNING = "false-warning"


def slope(fn, x, direction):
    """The slope of `fn` along `direction` and its likely error, or None if it has no slope."""
    middle, found = fn(x.copy()), []
    for h in STEPS:
        try:
            far_left, left, right, far_right = (fn(x + k * h * direction) for k in (-2, -1, 1, 2))
        except Exception:  # The step has left the function's domain.
            continue
        backward = (3 * middle - 4 * left + far_left) / (2 * h)
        forward = (4 * right - 3 * middle - far_right) / (2 * h)
        central, rounding = (right - left) / (2 * h), 1e-14 * max(abs(middle), 1e-3) / h
        if abs(forward - backward) <= 1e-5 * abs(central) + rounding:
            found.append((central, rounding))
            for earlier, error in found[:-1]:
                if abs(earlier - central) <= 1e-5 * abs(central) + rounding + error:
                    return earlier, 1e-5 * abs(earlier) + error
    return None


def direction_at(x):
    """A random direction, in which each element moves in proportion to its size."""
    return np.random.default_rng(1).normal(size=x.shape) * (np.abs(x) if x.any() else 1.0)


def judge(fn, x):
    """The verdict on the scalar function `fn` at or near the vector `x`, and an explanation."""
    x = np.array(x, dtype=float)
    first = _judge_at(fn, x)
    if first[0] not in (Verdict.ROUGH, Verdict.WRONG, Verdict.NAN):
        return first
    nearby = x + 1e-3 * np.random.default_rng(4).uniform(0.5, 1, x.shape) * np.where(x, -x, 1)
    try:
        second = _judge_at(fn, nearby)
    except Exception:  # The plain function does not take that point.
        return first
    if first[0] is Verdict.ROUGH:
        return second
    is_special = second[0] in (Verdict.RIGHT, Verdict.COMPILED) and not first[1].startswith("value")
    return (Verdict.SPECIAL_POINT, first[1]) if is_special else first


def _judge_at(fn, x):
    direction, error = direction_at(x), None
    # The gradient comes first, so that whatever it leaves behind spoils the plain calls.
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        try:
            value, gradient = ag.value_and_grad(fn)(x.copy())
        except Exception as raised:
            error = raised
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        plain = fn(x.copy())
        if isinstance(plain, ag.Tensor):
            return Verdict.WRONG, "a later plain call gives a Tensor"
        if fn(x.copy()) != plain:
            return Verdict.ROUGH, "it draws random numbers"
        expected = slope(fn, x, direction)
    doubts = [str(each.message) for each in said if each.category is ag.GradientWarning]
    if error is not None:
        if "no derivative rule" in str(error):
            return Verdict.COMPILED, error
        return Verdict.ROUGH if expected is None else Verdict.LOUD, error
    if not np.isclose(value, plain, rtol=1e-7, atol=1e-9):
        return Verdict.LOUD if doubts else Verdict.WRONG, f"value {value}, not {plain}. {doubts}"
    if expected is None:
        return Verdict.ROUGH, ""
    found = gradient[direction != 0] @ direction[direction != 0]
    if not abs(found - expected[0]) <= expected[1]:
        text = f"slope {found}, not {expected[0]}. {doubts}"
        return Verdict.LOUD if doubts else Verdict.NAN if np.isnan(found) else Verdict.WRONG, text
    return (Verdict.FALSE_WARNING, doubts[0]) if doubts else (Verdict.RIGHT, "")

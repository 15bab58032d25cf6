"""The first three derivatives of each activation and function: at 0, at its kinks, and far out."""

import math

import numpy as np
import pytest
from binding import Network, describe
from numpy import clip, exp, logaddexp, maximum, tanh, where

erf = np.vectorize(math.erf)


def sigmoid(x):
    return 0.5 + 0.5 * tanh(x / 2)


# The function, and its kinks other than 0.
ACTIVATIONS = {
    "relu": (lambda x: maximum(x, 0), []),
    "relu6": (lambda x: clip(x, 0, 6), [6]),
    "leaky_relu": (lambda x: maximum(x, 0.01 * x), []),
    "prelu": (lambda x: maximum(x, 0.25 * x), []),
    "elu": (lambda x: where(x > 0, x, exp(x) - 1), []),
    "selu": (lambda x: 1.0507009873554805 * where(x > 0, x, 1.6732632423543772 * (exp(x) - 1)), []),
    "celu": (lambda x: where(x > 0, x, exp(x) - 1), []),
    "gelu": (lambda x: x / 2 * (1 + erf(x / 2**0.5)), []),
    "gelu_tanh": (lambda x: x / 2 * (1 + tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))), [-30, 30]),
    "silu": (lambda x: x * sigmoid(x), []),
    "mish": (lambda x: x * tanh(logaddexp(x, 0)), []),
    "softplus": (lambda x: logaddexp(x, 0), []),
    "squareplus": (lambda x: (x + np.hypot(x, 2)) / 2, []),
    "sparse_plus": (lambda x: where(x > 1, x, maximum(x + 1, 0) ** 2 / 4), [-1, 1]),
    "tanh": (tanh, []),
    "softsign": (lambda x: x / (1 + abs(x)), []),
    "sigmoid": (sigmoid, []),
    "log_sigmoid": (lambda x: -logaddexp(-x, 0), []),
    "hard_sigmoid": (lambda x: clip(x / 6 + 0.5, 0, 1), [-3, 3]),
    "sparse_sigmoid": (lambda x: clip(x / 2 + 0.5, 0, 1), [-1, 1]),
    "hard_swish": (lambda x: x * clip(x / 6 + 0.5, 0, 1), [-3, 3]),
    "hard_tanh": (lambda x: clip(x, -1, 1), [-1, 1]),
    "hard_shrink": (lambda x: where(abs(x) > 0.5, x, 0), [-0.5, 0.5]),
    "soft_shrink": (lambda x: x - clip(x, -0.5, 0.5), [-0.5, 0.5]),
    "tanh_shrink": (lambda x: x - tanh(x), []),
    "threshold": (lambda x: where(x > 1, x, 0), [1]),
    "step": (lambda x: 1.0 * (x > 0), []),
    "piecewise": (lambda x: 0.1 * x + 0.9 * clip(x, -1, 1), [-1, 1]),
    "gaussian": (lambda x: exp(-(x**2)), []),
    "gaussian_pdf": (lambda x: exp(-(x**2) / 2) / (2 * np.pi) ** 0.5, []),
    "abs(x)": (abs, []),
    "erf(x)": (erf, []),
    "max(x, 1) + min(x, -1)": (lambda x: maximum(x, 1) + np.minimum(x, -1), [-1, 1]),
}

# These oscillate or overflow, so they are tried only where they are moderate.
OTHERS = {
    "exponential": exp,
    "sin": np.sin,
    "cos(x)": np.cos,
    "tan(x)": np.tan,
    "cosh(x)": np.cosh,
    "sinh(x)": np.sinh,
    "asin(x/2) + 2*acos(x/3)": lambda x: np.arcsin(x / 2) + 2 * np.arccos(x / 3),
    "atan(x) + atan2(1, x)/2": lambda x: np.arctan(x) + np.arctan2(1, x) / 2,
    "asinh(x)": np.arcsinh,
    "acosh(x + 3)": lambda x: np.arccosh(x + 3),
    "atanh(x/2)": lambda x: np.arctanh(x / 2),
    "expm1(x) + log1p(x/2)": lambda x: np.expm1(x) + np.log1p(x / 2),
    "log(x + 2)": lambda x: np.log(x + 2),
    "sqrt(x + 2)": lambda x: np.sqrt(x + 2),
    "1/(x + 2)": lambda x: 1 / (x + 2),
    "2**x": lambda x: 2**x,
    **{f"x**{n}": lambda x, n=n: x**n for n in range(7)},
}


def derivatives(activation, points, dtype="float64"):
    """The function and three derivatives, with a row for each point."""
    layers = [describe("Input", shape=[1]), describe("Identity", activation=activation)]
    layers += [describe("Expression", formula="derivative(x2, x)", inputs=[0, i]) for i in (1, 2, 3)]
    network = Network([*layers, describe("Concat", inputs=[1, 2, 3, 4])], dtype=dtype)
    return network.predict(np.array(points, dtype)[:, None])


def one_sided(function, point, side):
    """The same from a polynomial through the function's values on one side."""
    piece = np.polynomial.Chebyshev.interpolate(function, 11, sorted([point, point + side * 0.125]))
    return np.array([piece.deriv(order)(point) for order in range(4)])


@pytest.mark.parametrize("name", [*ACTIVATIONS, *OTHERS])
def test_at_zero_and_at_a_kink_each_derivative_lies_between_its_limits(name):
    function, kinks = ACTIVATIONS.get(name) or (OTHERS[name], [])
    points = [0, -0.75, 0.25, *kinks]
    for point, found in zip(points, derivatives(name, points), strict=True):
        low, high = np.sort([one_sided(function, point, side) for side in (-1, 1)], 0)
        assert np.isfinite(found).all()
        for order in range(4):
            margin = 1e-3 * (1 + abs(high[order]))
            assert low[order] - margin <= found[order] <= high[order] + margin, (point, order)
            if high[order] - low[order] > 2 * margin:
                break  # Above a jump there is no derivative.


@pytest.mark.parametrize(("dtype", "largest"), [("float32", 1e38), ("float64", 1e307)])
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_far_out_an_activation_is_a_straight_line(name, dtype, largest):
    points = [side * size for side in (-1, 1) for size in (1e4, 1e10, 1e20, largest)]
    with np.errstate(over="ignore"):
        ends = ACTIVATIONS[name][0](np.outer(np.sign(points), [1e6, 2e6]))
    slopes = (ends[:, 1] - ends[:, 0]) / (1e6 * np.sign(points))
    found = derivatives(name, points, dtype)
    np.testing.assert_allclose(found[:, 1:], np.outer(slopes, [1, 0, 0]), atol=1e-6)
    np.testing.assert_allclose(found[:, 0] / points, slopes, atol=1e-3)


@pytest.mark.parametrize("x", [-89, -60, -1e-10, 1e-10, 60, 89])
def test_the_hyperbolic_functions_keep_their_digits_near_zero_and_up_to_overflow(x):
    both = [np.cosh(x), np.sinh(x)]
    np.testing.assert_allclose(derivatives("cosh(x)", [x], "float32")[0, :3], [*both, both[0]], rtol=2e-6)
    np.testing.assert_allclose(derivatives("sinh(x)", [x], "float32")[0, :2], both[::-1], rtol=2e-6)

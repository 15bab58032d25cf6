"""The C ABI's derivatives on a `binding.Network`, and what must hold of them. Lists of arrays are dicts by name."""

import ctypes

import numpy as np
from binding import Network, call, describe, library, view, views
from parameters import get_parameters, parameter_names, set_parameters


def outputs_of(network, x, wanted=None):
    names = network.names("output")
    like = {name: network.empty_output(x, names.index(name), np.float64) for name in wanted or names}
    return filled(network, "predict_many", views(x), like)


def filled(network, name, lists, like):
    results = {key: np.full(np.shape(array), np.nan) for key, array in like.items()}
    call("network_" + name, network.handle, *lists, *views(results), None)
    return results


def tangent(network, x, dx, like):
    return filled(network, "tangent_many", [*views(x), *views(dx)], like)


def adjoint(network, x, dy, like):
    return filled(network, "adjoint_many", [*views(x), *views(dy)], like)


def hessian_product(network, x, dy, dx):
    return filled(network, "hessian_product", [*views(x), *views(dy), *views(dx)], dx)


def jacobian(network, x, shape, output=b"", input=b""):
    matrices = np.full(shape, np.nan)
    call("network_jacobian", network.handle, *views(x), view(matrices), output, input, 0, None)
    return matrices


class Linearization:
    def __init__(self, network, x, with_parameters=False):
        self.network, self.handle = network, ctypes.c_uint64()
        rest = int(with_parameters), ctypes.byref(self.handle), None
        call("network_linearize", network.handle, *views(x), *views([]), *rest)

    def __del__(self):
        library.neurtran_linearization_destroy(self.handle)

    def tangent(self, dx, like):
        return filled(self.network, "tangent_at", [self.handle, *views(dx)], like)

    def adjoint(self, dy, like):
        return filled(self.network, "adjoint_at", [self.handle, *views(dy)], like)


def flat(arrays):
    return np.concatenate([np.ravel(array) for array in arrays.values()])


def assert_close(found, expected, tolerance):
    assert np.shape(found) == np.shape(expected)
    assert np.abs(found - expected).max(initial=0) <= tolerance * np.abs(expected).max(initial=0)


def assert_second_order(function, slope, scale):
    """The Taylor test: a tenth of the step leaves a hundredth of the remainder, or only rounding."""
    start = function(0)
    far, near = (np.linalg.norm(function(step) - start - step * slope) for step in (1e-5, 1e-6))
    assert near <= max(far / 50, 1e-14 * scale), (far, near)


def check_derivatives(network, x, varied=None, outputs=None):
    """For a float64 network, by its parameters and the inputs `varied`, which are by default the real ones."""
    random = np.random.default_rng(5)
    weights = get_parameters(network) if network.parameter_count() else None
    point = {name: x[name] for name in x if (x[name].dtype == np.float64 if varied is None else name in varied)}
    point |= {} if weights is None else {"parameters": weights}
    y = outputs_of(network, x, outputs)
    dx, dy = ({name: random.normal(size=array.shape) for name, array in side.items()} for side in (point, y))

    pushed, pulled = tangent(network, x, dx, y), adjoint(network, x, dy, dx)
    size = np.linalg.norm(flat(pushed)) * np.linalg.norm(flat(dy)) + np.linalg.norm(flat(pulled))
    assert abs(flat(pushed) @ flat(dy) - flat(dx) @ flat(pulled)) <= 1e-13 * size
    kept = Linearization(network, x, with_parameters=True)
    assert_close(flat(kept.tangent(dx, y)), flat(pushed), 1e-12)
    assert_close(flat(kept.adjoint(dy, dx)), flat(pulled), 1e-12)
    curved = hessian_product(network, x, dy, dx)

    def moved(step):
        if weights is not None:
            set_parameters(network, weights + step * dx["parameters"])
        return {name: np.array(x[name] + step * dx[name]) if name in dx else x[name] for name in x}

    reach = np.linalg.norm(flat(point))
    assert_second_order(
        lambda step: flat(outputs_of(network, moved(step), y)), flat(pushed), np.linalg.norm(flat(y)) + reach
    )
    assert_second_order(lambda step: flat(adjoint(network, moved(step), dy, dx)), flat(curved), size + reach)
    moved(0)
    return pushed


def random_network(source):
    """Its biases are random too."""
    network = Network(source, dtype="float64", seed=0)
    assert all("no GPU" in warning for warning in network.warnings)
    if count := network.parameter_count():
        set_parameters(network, get_parameters(network) + np.random.default_rng(3).uniform(-0.3, 0.3, count))
        by_name = {name: get_parameters(network, name) for name in parameter_names(network)}
        assert np.array_equal(flat(by_name), get_parameters(network))
    return network


def check_export(network, x, folder):
    """Its ONNX file loads again, and gives the same."""
    network.save(folder / "exported.onnx")
    loaded = Network(folder / "exported.onnx")
    expected = outputs_of(network, x)
    for name, y in outputs_of(loaded, x).items():
        assert_close(y, expected[name], 1e-11)


def check_layers(layers, x, reference, folder):
    """`reference(weight, *x)` gives the one output, where `weight(name)` is an array of the layer "it". The network
    must give that in both precisions and from a checkpoint, and have the derivatives of it."""
    network = random_network(layers)
    expected = reference(lambda name: get_parameters(network, "it." + name), *x.values())
    assert_close(*outputs_of(network, x).values(), expected, 1e-12)
    network.save(folder / "saved.h5")
    assert_close(*outputs_of(Network(folder / "saved.h5"), x).values(), *outputs_of(network, x).values(), 0)
    assert_close(*outputs_of(Network(folder / "saved.h5", dtype="float32"), x).values(), expected, 2e-5)
    assert flat(check_derivatives(network, x)).any()
    check_export(network, x, folder)


def plain_input(name, *shape, **attributes):
    return describe("Input", name=name, shape=list(shape), **attributes)

"""Keras's .h5 files, written without Keras."""

import json

import h5py


def layer(kind, name="layer", **config):
    return {"class_name": kind, "config": {"name": name, "trainable": True, **config}}


def dense(name="dense", **config):
    return layer("Dense", name, **{"units": 3, **config})


def start(name="x", shape=(3,), **config):
    return layer("InputLayer", name, batch_input_shape=[None, *shape], **config)


def sequential(*layers, shape=(3,), name="model"):
    return layer("Sequential", name, layers=[start(shape=shape), *layers])


def functional(output, *layers, inputs=(["x", 0, 0],), shape=(3,), name="model"):
    """Each of `layers` comes with the tensors of each of its calls. `output` and `inputs` may be dictionaries."""
    listed = [{**one, "name": one["config"]["name"], "inbound_nodes": calls} for one, calls in layers]
    starts = [start(tensor[0], shape) for tensor in (inputs.values() if isinstance(inputs, dict) else inputs)]
    outputs = output if isinstance(output, dict) else [output]
    return layer("Model", name, layers=[*starts, *listed], input_layers=inputs, output_layers=outputs)


def write_h5(path, config, version="2.4.0", backend="tensorflow", **weights):
    """Each layer's `weights` are a list of arrays, or a dictionary of them by name."""
    with h5py.File(path, "w") as file:
        file.attrs.update(model_config=config if isinstance(config, str) else json.dumps(config), keras_version=version)
        top = file.create_group("model_weights")
        top.attrs.update(layer_names=list(weights), backend=backend)
        for name, arrays in weights.items():
            named = arrays if isinstance(arrays, dict) else {f"w{i}": array for i, array in enumerate(arrays)}
            top.create_group(name).attrs["weight_names"] = [f"{name}/{key}:0" for key in named]
            for key, array in named.items():
                top[name][f"{name}/{key}:0"] = array
    return path

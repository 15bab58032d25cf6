"""Writes keras2_sequences.h5 and keras3_sequences.keras, and the results of Keras for them."""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
import tf_keras

here = Path(__file__).parent
random = np.random.default_rng(0)
arrays = {"ids": np.array([[3, 1, 2, 6], [4, 5, 0, 0], [0, 2, 0, 1], [0, 0, 0, 0]])}
for k, name in ((tf_keras, "keras2_sequences.h5"), (keras, "keras3_sequences.keras")):
    layers, ids = k.layers, k.Input((None,), dtype="int32")
    words = layers.Embedding(7, 3, mask_zero=True)(ids)
    steps = layers.RNN([layers.LSTMCell(2), layers.GRUCell(3)], return_sequences=True, go_backwards=True)(words)
    mixed = layers.MultiHeadAttention(2, 2)(layers.Dense(3)(words), steps, use_causal_mask=True)
    y = layers.EinsumDense("abc,cd->abd", (None, 2), bias_axes="d")(layers.AdditiveAttention()([mixed, steps]))
    model = k.Model(ids, y - (keras.ops.mean if k is keras else tf.reduce_mean)(y, 1, True))
    model.set_weights([random.uniform(-1, 1, weight.shape) for weight in model.weights])
    model.save(str(here / name))
    arrays[name] = model(arrays["ids"])
np.savez(here / "keras_sequences.npz", **arrays)

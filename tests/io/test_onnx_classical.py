"""The scalers and linear models of ai.onnx.ml, as scikit-learn's converter writes them."""

import numpy as np
import pytest
from binding import Error, Network
from derivatives import check_derivatives
from onnx_models import node, random
from operator_checks import check_nodes, model_of

X, W, B = random(5, 3), random(4, 3), random(4)
LINEAR = {"coefficients": W.ravel().tolist(), "intercepts": B.tolist()}
CLASSES = [7, 3, 11, -2]


def classical(op, inputs=("x",), outputs=("y",), **attributes):
    return node(op, inputs, outputs, domain="ai.onnx.ml", **attributes)


@pytest.mark.parametrize(
    ("op", "attributes", "expected"),
    [
        ("Scaler", {"offset": [1.0, 2.0, 3.0], "scale": [0.5]}, (X - [1, 2, 3]) / 2),
        ("Normalizer", {"norm": "L1"}, X / abs(X).sum(1, keepdims=True)),
        ("Normalizer", {"norm": "L2"}, X / np.linalg.norm(X, axis=1, keepdims=True)),
        ("Normalizer", {}, X / X.max(1, keepdims=True)),
        ("Binarizer", {"threshold": 0.25}, X > 0.25),
        ("LinearRegressor", {"targets": 4, **LINEAR}, X @ W.T + B),
        ("LinearRegressor", {"coefficients": W[0].tolist()}, X @ W[:1].T),
    ],
)
def test_a_transformer_or_a_regressor(op, attributes, expected, tmp_path):
    check_nodes(tmp_path, [classical(op, **attributes)], {"x": X}, {}, expected.astype("f"))


@pytest.mark.parametrize("mark", [np.nan, -999.0])
def test_an_imputer(mark, tmp_path):
    nodes = [classical("Imputer", replaced_value_float=mark, imputed_value_floats=[1.0, 2.0, 3.0])]
    check_nodes(tmp_path, nodes, {"x": np.where(X < 0, mark, X)}, {}, np.where(X < 0, np.float32([1, 2, 3]), X))


def test_features_are_picked_and_joined(tmp_path):
    counts = np.arange(10).reshape(5, 2)
    nodes = [classical("ArrayFeatureExtractor", ["x", "columns"], ["picked"])]
    nodes.append(classical("FeatureVectorizer", ["counts", "picked", "x"], inputdimensions=[3, 2, 1]))
    y = np.hstack([counts, np.zeros((5, 1)), X[:, [2, 0]], X[:, :1]]).astype("f")
    check_nodes(tmp_path, nodes, {"x": X, "counts": counts}, {"columns": [2, 0]}, y)


def test_a_classifier_gives_labels_and_a_matrix_of_probabilities(tmp_path):
    nodes = [
        classical(
            "LinearClassifier", outputs=["label", "p"], classlabels_ints=CLASSES, post_transform="SOFTMAX", **LINEAR
        )
    ]
    nodes += [classical("ZipMap", ["p"], ["map"], classlabels_int64s=CLASSES), node("ArgMax", ["p"], ["best"], axis=1)]
    nodes += [
        classical("ArrayFeatureExtractor", ["classes", "best"], ["row"]),
        node("Reshape", ["row", "flat"], ["again"]),
    ]
    odds = np.exp(X @ W.T + B)
    labels = np.take(CLASSES, odds.argmax(1))
    expected = {"label": labels, "map": odds / odds.sum(1, keepdims=True), "again": labels}
    network = check_nodes(tmp_path, nodes, {"x": X}, {"classes": CLASSES, "flat": [-1]}, expected)
    assert network.parameter_count() == W.size + B.size


def test_a_pipeline_has_the_derivatives_of_its_values(tmp_path):
    nodes = [
        classical("Imputer", ["x"], ["a"], replaced_value_float=np.nan, imputed_value_floats=[1.0]),
        classical("Scaler", ["a"], ["b"], offset=[1.0], scale=[0.5]),
        classical("Normalizer", ["b"], ["c"], norm="L2"),
        classical("LinearRegressor", ["c"], ["d"], targets=4, **LINEAR),
        classical("FeatureVectorizer", ["d"], ["e"], inputdimensions=[3]),
        classical(
            "LinearClassifier", ["e"], ["label", "p"], classlabels_ints=CLASSES, post_transform="SOFTMAX", **LINEAR
        ),
        classical("ZipMap", ["p"], classlabels_int64s=CLASSES),
    ]
    (tmp_path / "model.onnx").write_bytes(model_of(nodes, {"x": X.astype("f")}, {}).SerializeToString())
    check_derivatives(Network(tmp_path / "model.onnx", dtype="float64"), {"x": X})


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (classical("LinearClassifier", classlabels_strings=list("abcd"), **LINEAR), "its classes are texts"),
        (classical("LinearClassifier", classlabels_ints=[0, 1], **LINEAR), "an intercept for each class"),
        (classical("LinearRegressor", targets=5, **LINEAR), "do not form 5 rows"),
        (classical("LinearRegressor", targets=4, post_transform="PROBIT", **LINEAR), "'PROBIT'"),
        (classical("Scaler", shift=[1.0]), "no attribute 'shift'"),
        (classical("TreeEnsembleRegressor"), "unsupported operators: 'ai.onnx.ml.TreeEnsembleRegressor'"),
    ],
)
def test_what_has_no_sure_meaning_is_refused(given, words, write):
    with pytest.raises(Error, match=words):
        Network(write(model_of([given], {"x": X})))

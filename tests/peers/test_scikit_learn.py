"""Pipelines of scikit-learn, as skl2onnx writes them, give scikit-learn's predictions."""

import numpy as np
import pytest
from binding import Network
from skl2onnx import to_onnx
from sklearn import compose, decomposition, feature_selection, impute, linear_model, preprocessing
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline

pytestmark = pytest.mark.filterwarnings("ignore")

X = np.random.default_rng(0).uniform(0, 4, (60, 4))
Y = X @ [1, -2, 0.5, 1] + np.sin(X[:, 0])
MLP = {"hidden_layer_sizes": (6, 5), "max_iter": 30, "random_state": 0, "learning_rate_init": 0.05}
TRANSFORMERS = [
    preprocessing.StandardScaler(),
    preprocessing.MinMaxScaler(clip=True),
    preprocessing.RobustScaler(),
    preprocessing.MaxAbsScaler(),
    *(preprocessing.Normalizer(norm) for norm in ("l1", "l2", "max")),
    preprocessing.Binarizer(threshold=2.0),
    preprocessing.PolynomialFeatures(2),
    preprocessing.PowerTransformer(),
    impute.SimpleImputer(),
    decomposition.PCA(3, whiten=True),
    feature_selection.SelectKBest(feature_selection.f_regression, k=2),
    compose.make_column_transformer((preprocessing.StandardScaler(), [0, 2]), remainder="passthrough"),
]


def loaded(model, x, folder):
    (folder / "model.onnx").write_bytes(to_onnx(model, x[:1]).SerializeToString())
    return Network(folder / "model.onnx", sample_axis=0)


@pytest.mark.parametrize("transformer", TRANSFORMERS, ids=str)
@pytest.mark.parametrize("regressor", [linear_model.Ridge(), MLPRegressor(**MLP)], ids=["ridge", "mlp"])
def test_a_regressor(transformer, regressor, tmp_path):
    x = np.where(X < 1, np.nan, X).astype("f") if isinstance(transformer, impute.SimpleImputer) else X.astype("f")
    model = make_pipeline(transformer, regressor).fit(x, Y)
    np.testing.assert_allclose(loaded(model, x, tmp_path).predict(x)[:, 0], model.predict(x), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize(
    "classifier",
    [linear_model.LogisticRegression(), linear_model.SGDClassifier("log_loss", random_state=0), MLPClassifier(**MLP)],
    ids=str,
)
def test_a_classifier(classifier, count, dtype, tmp_path):
    x, labels = X.astype(dtype), 10 * np.digitize(Y, [1, 3][: count - 1]) + 1
    model = make_pipeline(preprocessing.StandardScaler(), classifier).fit(x, labels)
    found, scores = loaded(model, x, tmp_path).predict_many([x], [np.int64, dtype])
    np.testing.assert_array_equal(found, model.predict(x))
    np.testing.assert_allclose(scores, model.predict_proba(x), atol=1e-5)

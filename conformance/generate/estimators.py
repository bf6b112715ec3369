"""Converted scikit-learn and LightGBM models. The expected values are their own predictions."""

from collections.abc import Iterator
from typing import Any

import lightgbm
import numpy as np
import onnxmltools
from onnxmltools.convert.common.data_types import FloatTensorType as BoosterInput
from skl2onnx import convert_sklearn, to_onnx
from skl2onnx.common.data_types import DictionaryType, FloatTensorType, StringTensorType
from sklearn import ensemble, linear_model, preprocessing, svm
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from .case import Array, Case, Noise, Value

OPSETS = {"": 17, "ai.onnx.ml": 3}

# The estimators have no common base class, and no type annotations.
Estimator = Any


def predictions(estimator: Estimator, x: Array) -> list[Value | None]:
    """Returns what the converted model should give, a ZipMap's maps included."""
    y = estimator.predict(x)
    if not hasattr(estimator, "classes_"):
        return [y.astype(np.float32).reshape(len(x), -1)]
    labels = y.astype(object if y.dtype.kind in "UO" else np.int64)
    if not hasattr(estimator, "predict_proba"):
        return [labels, None]
    rows = estimator.predict_proba(x).astype(np.float32)
    return [labels, [dict(zip(estimator.classes_.tolist(), row, strict=True)) for row in rows]]


def fitted(name: str, estimator: Estimator, x: Array, y: Array) -> Case:
    """Trains on the later rows, and tests on the first."""
    estimator.fit(x[24:], y[24:])
    if isinstance(estimator, lightgbm.LGBMModel):
        model = onnxmltools.convert_lightgbm(
            estimator, name, [("x", BoosterInput([None, x.shape[1]]))], target_opset=15
        )
    else:
        model = to_onnx(estimator, x[:1], name=name, target_opset=OPSETS)
    return Case(name, model, [x[:24]], predictions(estimator, x[:24]))


def cases() -> Iterator[Case]:
    noise = Noise()
    x = noise(120, 4)
    target = x[:, 0] - x[:, 1] * x[:, 2] + noise(120) / 2
    targets = np.stack([target, x[:, 3] * 2], axis=1)
    two = np.where(target > 0, 7, 3)
    three = np.array(["low", "middle", "high"])[np.digitize(target, [-0.6, 0.6])]
    holes = np.where(noise(120, 4) > 1, np.nan, x)
    coded = np.column_stack([np.digitize(x[:, 0], [-1, 0, 1]), x[:, 1:]]).astype(np.float32)

    logistic, scaler = linear_model.LogisticRegression, preprocessing.StandardScaler
    one_hot = make_column_transformer((preprocessing.OneHotEncoder(), [0]), (scaler(), [1, 2, 3]))
    trees = {"n_estimators": 6, "max_depth": 3, "random_state": 0}
    booster: dict[str, Any] = {**trees, "min_child_samples": 4, "verbose": -1}
    for name, estimator, features, y in [
        ("imputed_logistic", make_pipeline(SimpleImputer(), scaler(), logistic()), holes, three),
        ("one_hot_logistic", make_pipeline(one_hot, logistic()), coded, two),
        ("normalised_ridge", make_pipeline(preprocessing.Normalizer(), linear_model.Ridge()), x, targets),
        ("linear_svc", svm.LinearSVC(random_state=0), x, two),
        ("svc_two_classes", svm.SVC(probability=True, random_state=0), x, two),
        ("svc_three_classes", svm.SVC(kernel="poly", coef0=1, probability=True, random_state=0), x, three),
        ("svr", svm.SVR(kernel="sigmoid", gamma=0.1), x, target),
        ("forest_two_classes", ensemble.RandomForestClassifier(**trees), x, two),
        ("forest_three_classes", ensemble.ExtraTreesClassifier(**trees), x, three),
        ("forest_two_targets", ensemble.RandomForestRegressor(**trees), x, targets),
        ("boosting_two_classes", ensemble.GradientBoostingClassifier(**trees), x, two),
        ("boosting_three_classes", ensemble.GradientBoostingClassifier(**trees), x, three),
        ("lightgbm_two_classes", lightgbm.LGBMClassifier(**booster), holes, two),
        ("lightgbm_three_classes", lightgbm.LGBMClassifier(**booster), holes, three),
        ("lightgbm_regression", lightgbm.LGBMRegressor(**booster), holes, target),
    ]:
        yield fitted(name, estimator, features, y)
    yield dictionary()
    yield documents()


def dictionary() -> Case:
    rows = [{"age": 3.0, "size": 1.0}, {"size": 2.0, "weight": 5.0}, {"age": 1.0}, {"weight": 2.0}]
    pipeline = make_pipeline(DictVectorizer(sparse=False), linear_model.Ridge()).fit(rows, [1, 4, 2, 3])
    declared = DictionaryType(StringTensorType([1]), FloatTensorType([1]))
    model = convert_sklearn(pipeline, "dictionary", [("x", declared)], target_opset=OPSETS)
    row = {"weight": np.float32(1.5), "unseen": np.float32(9), "age": np.float32(2)}
    return Case("dictionary", model, [row], [pipeline.predict([row]).astype(np.float32).reshape(1, 1)])


def documents() -> Case:
    known = ["The cat sat on the mat", "Dogs chase the cat", "Rain fell on the roof", "the roof leaks rain"]
    pipeline = make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), linear_model.LogisticRegression())
    pipeline.fit(known, ["pets", "pets", "weather", "weather"])
    model = convert_sklearn(pipeline, "documents", [("x", StringTensorType([None]))], target_opset=OPSETS)
    x = np.array(["THE CAT, the cat and the dogs", "rain on the roof again", "mat"], object)
    return Case("documents", model, [x], predictions(pipeline, x))
